find_package(Python3 3.10 REQUIRED)

add_test(NAME setup COMMAND Python3::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(setup PROPERTIES LABELS setup ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/cmake/lint")
