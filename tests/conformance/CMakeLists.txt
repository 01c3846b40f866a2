find_package(Python3 3.11 REQUIRED)

add_test(NAME conformance COMMAND Python3::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(conformance PROPERTIES COST 260 LABELS conformance ENVIRONMENT
                                            "GRAPHOPT_CLI=$<TARGET_FILE:graphopt_cli>")
