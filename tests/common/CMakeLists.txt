# What the tests and the micro-benchmarks share.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(graphopt_test_common STATIC ${sources})
target_include_directories(graphopt_test_common PUBLIC ..)
# The table of options calls the public API for the names of passes and backends, so the linker must look back.
list(REMOVE_ITEM layers graphopt_c)
target_link_libraries(graphopt_test_common PUBLIC "$<LINK_GROUP:RESCAN,${layers}>" PRIVATE graphopt_warnings)
target_compile_definitions(graphopt_test_common PRIVATE GRAPHOPT_GRAPHS_DIR="${PROJECT_SOURCE_DIR}/models/graphs")
