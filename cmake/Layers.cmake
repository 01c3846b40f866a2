# A layer is a static library that sees its own headers and those of the layers it names, and no others.
# Its include directory holds one link, NAME -> its folder, so "NAME/file.h" resolves only through USES.
#
#   graphopt_add_layer(NAME [USES layers...] [PUBLIC libraries...] [PRIVATE libraries...] [FOLDER dir])
function(graphopt_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "FOLDER" "USES;PUBLIC;PRIVATE")
  cmake_path(ABSOLUTE_PATH layer_FOLDER BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")

  set(include_dir "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${include_dir}")
  file(CREATE_LINK "${layer_FOLDER}" "${include_dir}/${name}" SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${layer_FOLDER}/*.cpp")
  list(TRANSFORM layer_USES PREPEND graphopt_)
  add_library(graphopt_${name} STATIC ${sources})
  target_include_directories(graphopt_${name} PUBLIC "${include_dir}")
  target_link_libraries(
    graphopt_${name}
    PUBLIC graphopt_headers ${layer_USES} ${layer_PUBLIC}
    PRIVATE graphopt_warnings ${layer_PRIVATE})
  set_target_properties(
    graphopt_${name}
    PROPERTIES POSITION_INDEPENDENT_CODE ON
               CXX_VISIBILITY_PRESET hidden
               VISIBILITY_INLINES_HIDDEN ON)
  set_property(GLOBAL APPEND PROPERTY GRAPHOPT_LAYERS graphopt_${name})
endfunction()
