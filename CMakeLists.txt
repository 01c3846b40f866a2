cmake_minimum_required(VERSION 3.25)
project(
  graphopt
  VERSION 0.1.0
  DESCRIPTION "A graph-optimizing inference compiler for ONNX models"
  LANGUAGES C CXX)

option(GRAPHOPT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHOPT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHOPT_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_library(graphopt_warnings INTERFACE)
target_compile_options(graphopt_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                                                   $<$<BOOL:${GRAPHOPT_WARNINGS_AS_ERRORS}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # When optimizing, GCC 12 sees an overlap in every "literal" + std::string (its bug 105329).
  target_compile_options(graphopt_warnings INTERFACE $<$<NOT:$<CONFIG:Debug>>:-Wno-restrict>)
endif()

add_library(graphopt_headers INTERFACE)
target_include_directories(graphopt_headers INTERFACE "${PROJECT_SOURCE_DIR}/include")

graphopt_add_layer(support FOLDER src/support PUBLIC fmt::fmt absl::inlined_vector
                   PRIVATE Threads::Threads JPEG::JPEG PNG::PNG graphopt_xxhash)
# What is kept on disk is tied to the build that made it.
target_link_options(graphopt_support INTERFACE LINKER:--build-id)
graphopt_add_layer(ir FOLDER src/ir USES support)
graphopt_add_layer(ops FOLDER src/ops USES ir PRIVATE re2::re2 graphopt_pocketfft)
graphopt_add_layer(target FOLDER src/target USES ops PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(graphopt_target PRIVATE GRAPHOPT_VERSION="${PROJECT_VERSION}")
graphopt_add_layer(onnx FOLDER src/onnx USES ops PRIVATE ONNX::onnx protobuf::libprotobuf)
graphopt_add_layer(passes FOLDER passes USES target)
graphopt_add_layer(reference FOLDER backends/reference USES target)
graphopt_add_layer(cpu FOLDER backends/cpu USES target reference
                   PRIVATE DNNL::dnnl hwy::hwy graphopt_pocketfft)
graphopt_add_layer(device FOLDER backends/device USES target PRIVATE ${CMAKE_DL_LIBS})
include(cmake/OpenCl.cmake)
include(cmake/Cuda.cmake)
graphopt_add_layer(runtime FOLDER src/runtime USES onnx passes reference cpu device PRIVATE toml11::toml11)
foreach(backend IN ITEMS cuda opencl)
  if(TARGET graphopt_${backend})
    string(TOUPPER "GRAPHOPT_HAS_${backend}" macro)
    target_link_libraries(graphopt_runtime PUBLIC graphopt_${backend})
    set_property(SOURCE src/runtime/backends.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${macro})
  endif()
endforeach()

graphopt_add_layer(tools FOLDER src/tools USES runtime PRIVATE nlohmann_json::nlohmann_json)

get_property(layers GLOBAL PROPERTY GRAPHOPT_LAYERS)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE layer_objects)
add_library(graphopt SHARED src/version.cpp ${layer_objects})
add_library(graphopt::graphopt ALIAS graphopt)
target_compile_definitions(graphopt PRIVATE GRAPHOPT_VERSION="${PROJECT_VERSION}")
target_compile_features(graphopt INTERFACE cxx_std_17)
target_include_directories(graphopt PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(graphopt PRIVATE ${layers})
# Pool threads outlive every session, so their code must stay mapped after dlclose().
target_link_options(graphopt PRIVATE LINKER:-z,nodelete LINKER:--no-undefined)
set_target_properties(graphopt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_subdirectory(src/cli)
include(cmake/Install.cmake)

if(GRAPHOPT_BUILD_TESTS OR GRAPHOPT_BUILD_BENCHMARKS)
  add_subdirectory(tests/common)
endif()
if(GRAPHOPT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GRAPHOPT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
