find_package(GTest CONFIG REQUIRED)

# One executable for each folder of tests.
function(graphopt_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp")
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} graphopt_warnings GTest::gmock GTest::gtest_main)
  target_include_directories(${folder}_tests PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES LABELS unit)
endfunction()

graphopt_add_tests(support graphopt_support JPEG::JPEG PNG::PNG)
foreach(folder ir ops passes runtime networks allocations stress)
  graphopt_add_tests(${folder} graphopt_test_common)
endforeach()
graphopt_add_tests(onnx graphopt_test_common ONNX::onnx protobuf::libprotobuf)
set_property(SOURCE onnx/operator_table_test.cpp PROPERTY COMPILE_DEFINITIONS
                                                         GRAPHOPT_OPERATOR_TABLE="${PROJECT_SOURCE_DIR}/docs/operator-table.md")
set_property(SOURCE passes/pass_table_test.cpp PROPERTY COMPILE_DEFINITIONS GRAPHOPT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
graphopt_add_tests(host graphopt_test_common ONNX::onnx protobuf::libprotobuf)
graphopt_add_tests(c graphopt::graphopt graphopt_support ONNX::onnx protobuf::libprotobuf)
graphopt_add_tests(tools graphopt_generator ONNX::onnx protobuf::libprotobuf nlohmann_json::nlohmann_json)
graphopt_add_tests(backends graphopt_test_common hwy::hwy)

# Whole networks on reference kernels are too slow for the sanitizers, which run the label "unit".
set_tests_properties(networks allocations PROPERTIES LABELS networks)
# The sanitizers' allocators go with neither fork() nor limits on memory, and hide the heap's size.
set_tests_properties(host stress PROPERTIES LABELS host)

# oneDNN reads its instruction set once, so the one with blocks of 8 takes a process of its own.
add_test(NAME backends_avx2 COMMAND backends_tests --gtest_brief=1)
set_tests_properties(backends_avx2 PROPERTIES LABELS backends ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
# Where there is AMX, it takes the place of the kernels for VNNI.
add_test(NAME backends_vnni COMMAND backends_tests --gtest_brief=1 --gtest_filter=Integer*)
set_tests_properties(backends_vnni PROPERTIES LABELS backends ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX512_CORE_VNNI)

# Built here so that it is linted; tests/install builds and runs it as a user would.
add_executable(detect "${PROJECT_SOURCE_DIR}/docs/detect.cpp")
target_link_libraries(detect PRIVATE graphopt::graphopt graphopt_warnings)

add_subdirectory(bundle)
add_subdirectory(cli)
add_subdirectory(conformance)
add_subdirectory(device)
if(TARGET graphopt_cuda)
  add_subdirectory(cuda)
endif()
add_subdirectory(file_fuzzers)
add_subdirectory(fuzz)
add_subdirectory(install)
if(GRAPHOPT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(setup)
