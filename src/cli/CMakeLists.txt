find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# A client of the public API alone.
file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/*.cpp")
add_executable(graphopt_cli ${sources})
target_link_libraries(graphopt_cli PRIVATE graphopt::graphopt graphopt_warnings graphopt_cold_code CLI11::CLI11
                                           fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(graphopt_cli PROPERTIES OUTPUT_NAME graphopt EXPORT_NAME cli)
add_executable(graphopt::cli ALIAS graphopt_cli)
