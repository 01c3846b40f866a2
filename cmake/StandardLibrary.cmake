# Prebuilt dependencies may bring a libstdc++ of their own, and a process can hold only one. Programs in the
# build tree get the newer of that one and the compiler's, which serves both, through a link that comes first
# on their run path. An installed tree always uses the system's: see install/libstdcxx_shim.py.
function(graphopt_use_newest_standard_library)
  get_target_property(dnnl_library DNNL::dnnl LOCATION)
  cmake_path(REPLACE_FILENAME dnnl_library libstdc++.so.6 OUTPUT_VARIABLE of_dependencies)
  execute_process(
    COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.so.6
    OUTPUT_VARIABLE of_compiler
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT EXISTS "${of_dependencies}" OR NOT EXISTS "${of_compiler}")
    return()
  endif()

  foreach(origin IN ITEMS dependencies compiler)
    file(REAL_PATH "${of_${origin}}" of_${origin})
    string(REGEX MATCH "[0-9][0-9.]*$" version_of_${origin} "${of_${origin}}")
  endforeach()
  if(of_dependencies STREQUAL of_compiler)
    return()
  elseif(version_of_dependencies VERSION_GREATER version_of_compiler)
    set(newest "${of_dependencies}")
    # The linker sees the compiler's libstdc++, which keeps our own code within what the system has. What
    # the dependencies need beyond it is there at run time.
    add_link_options(LINKER:--allow-shlib-undefined)
  else()
    set(newest "${of_compiler}")
  endif()

  set(folder "${PROJECT_BINARY_DIR}/standard-library")
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${newest}" "${folder}/libstdc++.so.6" SYMBOLIC)
  set(CMAKE_BUILD_RPATH "${folder}" ${CMAKE_BUILD_RPATH} PARENT_SCOPE)
endfunction()

graphopt_use_newest_standard_library()
