# Only a tree with its dependencies bundled is meant to stand alone.
if(NOT GRAPHOPT_BUNDLE_DEPENDENCIES)
  return()
endif()

find_package(Python3 3.10 REQUIRED)
find_program(GRAPHOPT_PKG_CONFIG pkg-config REQUIRED)

set(environment
    "GRAPHOPT_BUILD_DIR=${PROJECT_BINARY_DIR}"
    "GRAPHOPT_LIBDIR=${CMAKE_INSTALL_LIBDIR}"
    "CMAKE=${CMAKE_COMMAND}"
    "CXX=${CMAKE_CXX_COMPILER}"
    "PKG_CONFIG=${GRAPHOPT_PKG_CONFIG}")
add_test(NAME install COMMAND Python3::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(install PROPERTIES LABELS install ENVIRONMENT "${environment}")
