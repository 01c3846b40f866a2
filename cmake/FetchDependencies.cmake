# Installs the part of environment.yml that the library needs, for a build that did not come through make.
set(GRAPHOPT_DEPENDENCIES_DIR "${PROJECT_BINARY_DIR}/dependencies"
    CACHE PATH "Where GRAPHOPT_FETCH_DEPENDENCIES installs them; build folders may share one")

block()
  set(environment "${PROJECT_SOURCE_DIR}/environment.yml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${environment}")
  file(READ "${environment}" packages)
  string(REGEX REPLACE "  # The rest is for work on graphopt.*" "" packages "${packages}")
  file(WRITE "${PROJECT_BINARY_DIR}/dependencies.yml" "${packages}")
  # pip's isolation hides every package from Python, pip included.
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env --unset=PYTHONPATH "${PROJECT_SOURCE_DIR}/cmake/setup/create-environment"
            "${PROJECT_BINARY_DIR}/dependencies.yml" "${GRAPHOPT_DEPENDENCIES_DIR}"
    COMMAND_ERROR_IS_FATAL ANY)
endblock()

list(PREPEND CMAKE_PREFIX_PATH "${GRAPHOPT_DEPENDENCIES_DIR}")
set(Python3_EXECUTABLE "${GRAPHOPT_DEPENDENCIES_DIR}/bin/python")
