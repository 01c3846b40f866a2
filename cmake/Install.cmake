# What is installed. Every installed path is relative, so the tree can be moved.
include(CMakePackageConfigHelpers)

block()
  set(templates "${CMAKE_CURRENT_LIST_DIR}/install")
  set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/graphopt")
  set(pkgconfig_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
  file(RELATIVE_PATH lib_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  file(RELATIVE_PATH prefix_from_pkgconfig "/${pkgconfig_dir}" "/")
  string(REGEX REPLACE "/$" "" prefix_from_pkgconfig "${prefix_from_pkgconfig}")

  set_property(TARGET graphopt_cli APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${lib_from_bin}")

  install(TARGETS graphopt graphopt_cli EXPORT graphopt)
  set(provider "")
  if(TARGET graphopt_ort_provider)
    install(TARGETS graphopt_ort_provider DESTINATION "${CMAKE_INSTALL_LIBDIR}")
    set(provider "--binary \"$<TARGET_FILE:graphopt_ort_provider>\" \
                  \"\${root}/${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:graphopt_ort_provider>\"")
  endif()
  install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/graphopt" TYPE INCLUDE)
  install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" TYPE DOC)

  install(EXPORT graphopt NAMESPACE graphopt:: FILE graphopt-targets.cmake DESTINATION "${package_dir}")
  write_basic_package_version_file(graphopt-config-version.cmake COMPATIBILITY SameMajorVersion)
  install(FILES "${templates}/graphopt-config.cmake" "${PROJECT_BINARY_DIR}/graphopt-config-version.cmake"
          DESTINATION "${package_dir}")

  configure_file("${templates}/graphopt.pc.in" graphopt.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/graphopt.pc" DESTINATION "${pkgconfig_dir}")

  if(GRAPHOPT_BUNDLE_DEPENDENCIES)
    find_package(Python3 3.10 REQUIRED)
    find_program(GRAPHOPT_PATCHELF patchelf REQUIRED)

    # Beside the libraries that are copied, these are compiled in.
    set(credits "")
    foreach(header IN ITEMS CLI/CLI.hpp nlohmann/json.hpp toml.hpp xxhash.h CL/cl.h
                            onnxruntime/core/session/onnxruntime_cxx_api.h)
      unset(found)
      find_file(found ${header} NO_CACHE)
      if(found)
        string(APPEND credits " --header \"${found}\"")
      endif()
    endforeach()
    string(APPEND credits " --notice pocketfft \"${POCKETFFT_INCLUDE_DIR}/pocketfft_hdronly.h\"")
    get_property(notices GLOBAL PROPERTY GRAPHOPT_NOTICES)
    list(JOIN notices " " notices)

    file(READ "${templates}/bundle.cmake.in" script)
    string(CONFIGURE "${script}" script @ONLY)
    install(CODE "${script}")
  else()
    set_target_properties(graphopt graphopt_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    if(provider)
      set_target_properties(graphopt_ort_provider PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    endif()
  endif()
endblock()
