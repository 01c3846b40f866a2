# graphopt's side of compare.py. It sees what a user's program sees.
add_executable(graphopt_bench_worker worker.cpp)
target_link_libraries(graphopt_bench_worker PRIVATE graphopt::graphopt graphopt_warnings)

file(GLOB micro_benchmarks CONFIGURE_DEPENDS micro/*.cpp)
if(micro_benchmarks)
  find_package(benchmark CONFIG REQUIRED)
  add_executable(graphopt_benchmarks ${micro_benchmarks})
  target_link_libraries(graphopt_benchmarks PRIVATE graphopt_test_common benchmark::benchmark_main graphopt_warnings)
endif()
