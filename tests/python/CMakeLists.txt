find_package(Python3 3.11 REQUIRED)

add_test(NAME python COMMAND Python3::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(python PROPERTIES LABELS python ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
