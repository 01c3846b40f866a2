# What reads files, as targets for libFuzzer: docs/contributing.md.
add_library(graphopt_file_targets STATIC exercise.cpp media_files.cpp models.cpp mutator.cpp plain_files.cpp
                                         stored_files.cpp target.cpp)
target_link_libraries(graphopt_file_targets PUBLIC graphopt_generator ONNX::onnx protobuf::libprotobuf
                      PRIVATE graphopt_warnings graphopt_cold_code)
target_compile_definitions(graphopt_file_targets PRIVATE GRAPHOPT_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")

add_executable(file_fuzzers_tests finds_test.cpp replay_test.cpp)
target_link_libraries(file_fuzzers_tests PRIVATE graphopt_file_targets graphopt_test_main)
graphopt_add_unit_test(file_fuzzers file_fuzzers_tests)

if(GRAPHOPT_LIBFUZZER)
  add_executable(file_fuzzers libfuzzer.cpp)
  target_link_libraries(file_fuzzers PRIVATE graphopt_file_targets graphopt_warnings)
  target_link_options(file_fuzzers PRIVATE -fsanitize=fuzzer)
endif()
