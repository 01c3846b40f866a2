find_package(Python3 3.10 REQUIRED)

add_test(NAME cli COMMAND Python3::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(cli PROPERTIES COST 80 LABELS cli ENVIRONMENT "GRAPHOPT_CLI=$<TARGET_FILE:graphopt_cli>")
