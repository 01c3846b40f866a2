# The generator of random graphs: docs/contributing.md.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/campaign\\.cpp$")
add_library(graphopt_generator STATIC ${sources})
target_link_libraries(graphopt_generator PUBLIC graphopt_test_common PRIVATE graphopt_warnings graphopt_cold_code)

add_executable(graphopt_fuzz campaign.cpp)
target_link_libraries(graphopt_fuzz PRIVATE graphopt_generator graphopt_warnings)

# About a minute, in which each rule must fire.
add_test(NAME fuzz_cpu COMMAND graphopt_fuzz cpu 0 20000 10)
set_tests_properties(fuzz_cpu PROPERTIES COST 60 LABELS fuzz)
