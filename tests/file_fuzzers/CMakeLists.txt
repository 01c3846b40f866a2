# What reads files, as targets for libFuzzer: docs/testing-files.md.
add_library(graphopt_file_targets STATIC exercise.cpp media_files.cpp models.cpp mutator.cpp plain_files.cpp
                                         stored_files.cpp target.cpp)
target_link_libraries(graphopt_file_targets PUBLIC graphopt_generator ONNX::onnx protobuf::libprotobuf
                      PRIVATE graphopt_warnings)
set_property(SOURCE target.cpp PROPERTY COMPILE_DEFINITIONS GRAPHOPT_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")

add_executable(file_fuzzers_tests finds_test.cpp replay_test.cpp)
target_link_libraries(file_fuzzers_tests PRIVATE graphopt_file_targets graphopt_warnings GTest::gmock GTest::gtest_main)
add_test(NAME file_fuzzers COMMAND file_fuzzers_tests --gtest_brief=1)
set_tests_properties(file_fuzzers PROPERTIES LABELS unit)

if(GRAPHOPT_LIBFUZZER)
  add_executable(file_fuzzers libfuzzer.cpp)
  target_link_libraries(file_fuzzers PRIVATE graphopt_file_targets graphopt_warnings)
  target_link_options(file_fuzzers PRIVATE -fsanitize=fuzzer)
endif()
