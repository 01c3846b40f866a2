#include "anywhere/cuda_test.h"

#include "cpu/backend.h"
#include "gpu/common/backend.h"

namespace graphopt::test {

std::unique_ptr<runtime::Program> CudaTest::compile(const ir::Graph& graph, SessionOptions options,
                                                    std::unique_ptr<gpu::Driver> driver) {
  options.backend = "cuda";
  options.threads = 1;
  if (!driver) driver = open(options);
  return test::compile(graph, options,
                       gpu::make_backend(std::move(driver), cpu::make_backend(options), options));
}

Example::Example(ir::Graph model)
    : graph(std::move(model)), inputs(random_inputs(graph)), expected(reference_results(graph, inputs)) {}

std::string message_of(ErrorCode code, absl::FunctionRef<void()> body) {
  try {
    body();
  } catch (const Error& error) {
    EXPECT_EQ(to_string(error.code()), to_string(code)) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

}  // namespace graphopt::test
