find_package(Python3 3.11 REQUIRED)

add_test(NAME docs COMMAND Python3::Interpreter -m pytest "${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(docs PROPERTIES LABELS docs)
