# The CPU kernels' tests, for 64-bit Arm. `make test-arm` configures this project with toolchain.cmake.
cmake_minimum_required(VERSION 3.25)
project(graphopt_arm LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# The libraries that are only headers come from the host's dependencies, behind those for Arm.
find_path(arm_include_dir dnnl.hpp REQUIRED)
include_directories(SYSTEM "${arm_include_dir}")
# conda-forge's libraries need its libstdc++, which the run path leads to.
add_link_options(LINKER:--allow-shlib-undefined)

# These tests import no model, so ONNX and the layer that sees it are left empty.
file(WRITE "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/onnx-config.cmake" "add_library(ONNX::onnx INTERFACE IMPORTED)")
file(WRITE "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/protobuf-config.cmake"
     "add_library(protobuf::libprotobuf INTERFACE IMPORTED)")
# Nor do they read an archive, so miniz's header is enough.
find_path(miniz_include_dir miniz.h PATH_SUFFIXES miniz REQUIRED)
file(WRITE "${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/miniz-config.cmake"
     "add_library(miniz::miniz INTERFACE IMPORTED)
      target_include_directories(miniz::miniz INTERFACE \"${miniz_include_dir}\")")
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
set(GRAPHOPT_FETCH_DEPENDENCIES OFF CACHE BOOL "")
set(GRAPHOPT_CUDA OFF CACHE STRING "")
set(GRAPHOPT_OPENCL OFF CACHE STRING "")
add_subdirectory(../.. graphopt EXCLUDE_FROM_ALL)
set_property(TARGET graphopt_onnx PROPERTY SOURCES "${PROJECT_BINARY_DIR}/empty.cpp")

find_package(GTest CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS ../cpu/*.cpp)
add_executable(cpu_tests ${sources} ../common/frames.cpp ../common/graphs.cpp ../../src/tools/common/comparison.cpp
                              ../../src/tools/common/toolchain.cpp)
target_include_directories(cpu_tests PRIVATE .. ../../src)
target_link_libraries(cpu_tests PRIVATE graphopt_runtime graphopt_cpu graphopt_warnings hwy::hwy GTest::gmock
                                             GTest::gtest_main)

enable_testing()
include(GoogleTest)
gtest_discover_tests(cpu_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
