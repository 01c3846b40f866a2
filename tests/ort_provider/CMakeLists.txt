find_library(GRAPHOPT_ORT_LIBRARY onnxruntime REQUIRED)

add_executable(ort_provider "${PROJECT_SOURCE_DIR}/docs/ort_provider.cpp")
add_executable(ort_provider_tests provider_test.cpp)
foreach(program ort_provider ort_provider_tests)
  target_include_directories(${program} SYSTEM PRIVATE "${GRAPHOPT_ORT_INCLUDE_DIR}")
  target_link_libraries(${program} PRIVATE "${GRAPHOPT_ORT_LIBRARY}" graphopt_warnings)
  add_dependencies(${program} graphopt_ort_provider)
endforeach()
target_link_libraries(ort_provider_tests PRIVATE graphopt_test_main ONNX::onnx protobuf::libprotobuf)
target_compile_definitions(ort_provider_tests PRIVATE GRAPHOPT_PROVIDER="$<TARGET_FILE:graphopt_ort_provider>")

add_test(NAME ort_provider COMMAND ort_provider_tests --gtest_brief=1)
set_tests_properties(ort_provider PROPERTIES LABELS host ENVIRONMENT ORT_DISABLE_TELEMETRY=1)
