# A layer is a static library that sees its own headers and those of the layers it uses, and no others.
# Its include directory holds a link to each of its folders, so "ir/graph.h" resolves only through USES.
# A folder is included by its path without the leading src/ or backends/.
#
#   graphopt_add_layer(NAME FOLDERS folders... [COLD] [USES layers...] [PUBLIC libraries...] [PRIVATE libraries...])
function(graphopt_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "COLD" "" "FOLDERS;USES;PUBLIC;PRIVATE")
  set(include_dir "${PROJECT_BINARY_DIR}/layers/${name}")
  add_library(graphopt_${name} STATIC)
  foreach(folder IN LISTS layer_FOLDERS)
    string(REGEX REPLACE "^(src|backends)/(.+)" "\\2" link "${folder}")
    cmake_path(GET link PARENT_PATH parent)
    file(MAKE_DIRECTORY "${include_dir}/${parent}")
    file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${include_dir}/${link}" SYMBOLIC)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.cpp")
    target_sources(graphopt_${name} PRIVATE ${sources})
  endforeach()

  list(TRANSFORM layer_USES PREPEND graphopt_)
  target_include_directories(graphopt_${name} PUBLIC "${include_dir}")
  target_link_libraries(
    graphopt_${name}
    PUBLIC graphopt_headers ${layer_USES} ${layer_PUBLIC}
    PRIVATE graphopt_warnings $<$<BOOL:${layer_COLD}>:graphopt_cold_code> ${layer_PRIVATE})
  set_target_properties(
    graphopt_${name}
    PROPERTIES POSITION_INDEPENDENT_CODE ON
               CXX_VISIBILITY_PRESET hidden
               VISIBILITY_INLINES_HIDDEN ON)
  set_property(GLOBAL APPEND PROPERTY GRAPHOPT_LAYERS graphopt_${name})
endfunction()
