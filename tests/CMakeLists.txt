find_package(GTest CONFIG REQUIRED)

# Optimizing GoogleTest's macros would take longer than the tests do.
add_library(graphopt_test_main INTERFACE)
target_link_libraries(graphopt_test_main INTERFACE graphopt_warnings GTest::gmock GTest::gtest_main)
target_compile_options(graphopt_test_main INTERFACE -O0)
target_include_directories(graphopt_test_main INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")

# The programs of the tests labelled "unit", which is all that the sanitizers run.
add_custom_target(unit_tests)
function(graphopt_add_unit_test name program)
  add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS unit)
  add_dependencies(unit_tests ${program})
endfunction()

# One program for each folder of tests.
#
#   graphopt_add_tests(FOLDER [LABEL label] libraries...)
function(graphopt_add_tests folder)
  cmake_parse_arguments(PARSE_ARGV 1 tests "" "LABEL" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp")
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${tests_UNPARSED_ARGUMENTS} graphopt_test_main)
  if(tests_LABEL)
    add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
    set_tests_properties(${folder} PROPERTIES LABELS ${tests_LABEL})
  else()
    graphopt_add_unit_test(${folder} ${folder}_tests)
  endif()
endfunction()

foreach(layer base platform tensor)
  graphopt_add_tests(${layer} graphopt_tensor)
endforeach()
graphopt_add_tests(threading graphopt_threading graphopt_tensor)
graphopt_add_tests(io graphopt_io JPEG::JPEG PNG::PNG)
foreach(folder options ir ops target passes compile custom runtime)
  graphopt_add_tests(${folder} graphopt_test_common)
endforeach()
foreach(folder onnx artifact)
  graphopt_add_tests(${folder} graphopt_test_common ONNX::onnx protobuf::libprotobuf)
endforeach()
# These check the manual's generated tables.
foreach(folder onnx options passes)
  target_compile_definitions(${folder}_tests PRIVATE GRAPHOPT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endforeach()
graphopt_add_tests(c graphopt::graphopt graphopt_platform ONNX::onnx protobuf::libprotobuf)
# Its private copy of the platform layer must not take the place of the library's.
target_link_options(c_tests PRIVATE LINKER:--exclude-libs,libgraphopt_platform.a:libgraphopt_base.a)
graphopt_add_tests(tools graphopt_generator ONNX::onnx protobuf::libprotobuf nlohmann_json::nlohmann_json)
graphopt_add_tests(cpu graphopt_test_common hwy::hwy)

# Whole networks on reference kernels are too slow for the sanitizers, which run the label "unit".
graphopt_add_tests(networks LABEL networks graphopt_test_common)
graphopt_add_tests(allocations LABEL networks graphopt_test_common)
# The sanitizers' allocators go with neither fork() nor limits on memory, and hide the heap's size.
graphopt_add_tests(host LABEL host graphopt_test_common ONNX::onnx protobuf::libprotobuf)
graphopt_add_tests(stress LABEL host graphopt_test_common)

# A long test states its seconds as COST, so that it starts early. The unit tests are long under the sanitizers.
set_tests_properties(allocations artifact cpu tools PROPERTIES COST 90)

# oneDNN reads its instruction set once, so the one with blocks of 8 takes a process of its own.
add_test(NAME cpu_avx2 COMMAND cpu_tests --gtest_brief=1)
set_tests_properties(cpu_avx2 PROPERTIES LABELS cpu ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
# Where there is AMX, it takes the place of the kernels for VNNI.
add_test(NAME cpu_vnni COMMAND cpu_tests --gtest_brief=1 --gtest_filter=Int8*)
set_tests_properties(cpu_vnni PROPERTIES LABELS cpu ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX512_CORE_VNNI)

# Built here so that it is linted; tests/install builds and runs it as a user would.
add_executable(detect "${PROJECT_SOURCE_DIR}/docs/detect.cpp")
target_link_libraries(detect PRIVATE graphopt::graphopt graphopt_warnings)

add_subdirectory(bench)
add_subdirectory(bundle)
add_subdirectory(cli)
add_subdirectory(conformance)
add_subdirectory(docs)
add_subdirectory(gpu/common)
if(TARGET graphopt_cuda)
  add_subdirectory(gpu/cuda)
endif()
add_subdirectory(file_fuzzers)
add_subdirectory(fuzz)
add_subdirectory(install)
if(TARGET graphopt_ort_provider)
  add_subdirectory(ort_provider)
endif()
if(GRAPHOPT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(setup)
