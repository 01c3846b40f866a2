# graphopt's sides of compare.py and cameras.py. They see what a user's program sees.
add_executable(graphopt_bench_worker worker.cpp)
target_link_libraries(graphopt_bench_worker PRIVATE graphopt::graphopt graphopt_warnings)
add_executable(graphopt_bench_cameras cameras.cpp)
target_link_libraries(graphopt_bench_cameras PRIVATE graphopt::graphopt graphopt_warnings)

# scaling.py's simulation, which times the executor's tasks.
file(GLOB simulation CONFIGURE_DEPENDS simulation/*.cpp)
add_executable(graphopt_bench_scaling scaling.cpp ${simulation})
target_include_directories(graphopt_bench_scaling PRIVATE .)
target_link_libraries(graphopt_bench_scaling PRIVATE graphopt_test_common nlohmann_json::nlohmann_json graphopt_warnings)

find_package(benchmark CONFIG REQUIRED)
file(GLOB micro_benchmarks CONFIGURE_DEPENDS micro/*.cpp)
add_executable(graphopt_benchmarks ${micro_benchmarks})
target_link_libraries(graphopt_benchmarks PRIVATE graphopt_test_common benchmark::benchmark_main graphopt_warnings)
target_compile_definitions(graphopt_benchmarks PRIVATE GRAPHOPT_EXPORTS_DIR="${PROJECT_SOURCE_DIR}/build/models")
