find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# One executable for each folder of tests.
function(graphopt_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*_test.cpp")
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} graphopt_warnings GTest::gmock GTest::gtest_main)
  target_include_directories(${folder}_tests PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES LABELS unit)
endfunction()

graphopt_add_tests(support graphopt_support JPEG::JPEG PNG::PNG)

add_subdirectory(cli)
add_subdirectory(install)
add_subdirectory(setup)
