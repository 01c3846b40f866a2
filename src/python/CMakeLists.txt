find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# A client of the public API alone.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(graphopt_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN graphopt ${sources})
target_link_libraries(graphopt_python PRIVATE graphopt::graphopt graphopt_warnings)

# In the build tree, `python` holds the package as a wheel would.
set(package "${PROJECT_BINARY_DIR}/python/graphopt")
set_target_properties(graphopt_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}"
                                                 INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")
file(MAKE_DIRECTORY "${package}")
file(GLOB files CONFIGURE_DEPENDS graphopt/*.py graphopt/*.pyi graphopt/py.typed graphopt/_ort)
foreach(file IN LISTS files ITEMS "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK "${file}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS graphopt_python DESTINATION .)
  file(GLOB licence "${NB_DIR}-*.dist-info/licenses/LICENSE")
  set_property(GLOBAL APPEND PROPERTY GRAPHOPT_NOTICES "--notice nanobind \"${licence}\""
                                      "--notice robin-map \"${NB_DIR}/ext/robin_map/include/tsl/robin_map.h\"")
endif()
