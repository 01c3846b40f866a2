# Only a tree with its dependencies bundled is meant to stand alone.
if(NOT GRAPHOPT_BUNDLE_DEPENDENCIES)
  return()
endif()

find_package(Python3 3.11 REQUIRED)
find_program(GRAPHOPT_PKG_CONFIG pkg-config REQUIRED)

set(environment
    "GRAPHOPT_BUILD_DIR=${PROJECT_BINARY_DIR}"
    "GRAPHOPT_LIBDIR=${CMAKE_INSTALL_LIBDIR}"
    "CMAKE=${CMAKE_COMMAND}"
    "CC=${CMAKE_C_COMPILER}"
    "CXX=${CMAKE_CXX_COMPILER}"
    "PKG_CONFIG=${GRAPHOPT_PKG_CONFIG}")
set(pytest Python3::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}" -m)
add_test(NAME install COMMAND ${pytest} "not packages and not from_source")
set_tests_properties(install PROPERTIES COST 90 LABELS install ENVIRONMENT "${environment}")
add_test(NAME packages COMMAND ${pytest} packages)
# Each of these compiles the whole library, and downloads its dependencies.
add_test(NAME from_source CONFIGURATIONS from-source COMMAND ${pytest} from_source)
set_tests_properties(packages from_source PROPERTIES COST 120 LABELS packages ENVIRONMENT "${environment}" TIMEOUT 7200)
