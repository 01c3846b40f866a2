set(GRAPHOPT_ORT_PROVIDER AUTO
    CACHE STRING "Build the execution provider: ON, OFF, or AUTO for where ONNX Runtime's headers are found")
set_property(CACHE GRAPHOPT_ORT_PROVIDER PROPERTY STRINGS AUTO ON OFF)
if(NOT GRAPHOPT_ORT_PROVIDER)
  return()
endif()
find_path(GRAPHOPT_ORT_INCLUDE_DIR onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT GRAPHOPT_ORT_INCLUDE_DIR)
  if(NOT GRAPHOPT_ORT_PROVIDER STREQUAL "AUTO")
    message(FATAL_ERROR "GRAPHOPT_ORT_PROVIDER needs the headers of ONNX Runtime 1.23 or later")
  endif()
  return()
endif()

# A client of the public API alone. ONNX Runtime hands it a table of functions, so it links to none.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(graphopt_ort_provider MODULE ${sources})
target_include_directories(graphopt_ort_provider SYSTEM PRIVATE "${GRAPHOPT_ORT_INCLUDE_DIR}")
target_link_libraries(graphopt_ort_provider PRIVATE graphopt::graphopt graphopt_warnings graphopt_cold_code ONNX::onnx
                                                    protobuf::libprotobuf)
target_compile_definitions(graphopt_ort_provider PRIVATE GRAPHOPT_VERSION="${PROJECT_VERSION}")
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
# Protobuf's own state outlives every session.
target_link_options(graphopt_ort_provider PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,nodelete)
set_target_properties(graphopt_ort_provider PROPERTIES LINK_DEPENDS "${exports}" INSTALL_RPATH "$ORIGIN")
