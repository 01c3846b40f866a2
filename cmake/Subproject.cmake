# graphopt inside another project. It is built as a project of its own, with its own dependencies, so neither
# sees the other's flags, build type or packages. The parent gets the installed tree as imported targets.
include(ExternalProject)

block()
  set(tree "${PROJECT_BINARY_DIR}/tree")
  set(library "${tree}/lib/libgraphopt.so.${GRAPHOPT_ABI_VERSION}")
  set(program "${tree}/bin/graphopt")

  set(settings -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_LIBDIR=lib -DGRAPHOPT_FETCH_DEPENDENCIES=ON
               -DGRAPHOPT_BUILD_TESTS=OFF -DGRAPHOPT_BUILD_BENCHMARKS=OFF -DGRAPHOPT_ORT_PROVIDER=OFF)
  foreach(name IN ITEMS CMAKE_C_COMPILER CMAKE_CXX_COMPILER CMAKE_CXX_COMPILER_LAUNCHER CMAKE_MAKE_PROGRAM
                        GRAPHOPT_DEPENDENCIES_DIR GRAPHOPT_OPENCL GRAPHOPT_CUDA CUDAToolkit_ROOT
                        GRAPHOPT_CUDA_INCLUDE_DIR GRAPHOPT_CUDNN_INCLUDE_DIR GRAPHOPT_CUBLAS_INCLUDE_DIR
                        GRAPHOPT_NVRTC_INCLUDE_DIR)
    if(NOT "${${name}}" STREQUAL "")
      string(REPLACE ";" "|" value "${${name}}")
      list(APPEND settings "-D${name}=${value}")
    endif()
  endforeach()
  string(REPLACE " Multi-Config" "" generator "${CMAKE_GENERATOR}")

  # The build step depends on the sources, so that a new revision is built and an unchanged one costs nothing.
  set(folders backends cmake include passes src)
  list(TRANSFORM folders REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folders})
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  if(DEFINED ENV{CMAKE_BUILD_PARALLEL_LEVEL})
    set(cores "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
  endif()
  ExternalProject_Add(
    graphopt_build
    PREFIX "${PROJECT_BINARY_DIR}/steps"
    SOURCE_DIR "${PROJECT_SOURCE_DIR}"
    BINARY_DIR "${PROJECT_BINARY_DIR}/release"
    CMAKE_GENERATOR "${generator}"
    LIST_SEPARATOR "|"
    CMAKE_ARGS ${settings}
    BUILD_COMMAND "${CMAKE_COMMAND}" --build . --parallel ${cores}
    INSTALL_COMMAND "${CMAKE_COMMAND}" -E env --unset=DESTDIR "${CMAKE_COMMAND}" --install . --prefix "${tree}"
    BUILD_BYPRODUCTS "${library}" "${program}"
    USES_TERMINAL_CONFIGURE ON
    USES_TERMINAL_BUILD ON)
  ExternalProject_Add_StepDependencies(graphopt_build build ${sources} "${PROJECT_SOURCE_DIR}/CMakeLists.txt"
                                       "${PROJECT_SOURCE_DIR}/environment.yml")

  add_library(graphopt::graphopt SHARED IMPORTED GLOBAL)
  set_target_properties(
    graphopt::graphopt
    PROPERTIES IMPORTED_LOCATION "${library}"
               IMPORTED_SONAME "libgraphopt.so.${GRAPHOPT_ABI_VERSION}"
               INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_SOURCE_DIR}/include"
               INTERFACE_COMPILE_FEATURES cxx_std_17)
  add_executable(graphopt::cli IMPORTED GLOBAL)
  set_target_properties(graphopt::cli PROPERTIES IMPORTED_LOCATION "${program}")
  add_dependencies(graphopt::graphopt graphopt_build)
  add_dependencies(graphopt::cli graphopt_build)

  if(GRAPHOPT_INSTALL)
    install(DIRECTORY "${tree}/" DESTINATION . USE_SOURCE_PERMISSIONS)
  endif()
endblock()
