#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>
#include "common/graphs.h"
#include "gpu/cuda/context.h"
#include "gpu/cuda/driver.h"

namespace graphopt::test {

/// A test of cuda:0. The executable decides what that is: a real GPU, or the doubles.
class CudaTest : public testing::Test {
 public:
  static cuda::LibraryNames libraries();
  static bool is_pretended();

  static std::unique_ptr<gpu::Driver> open(const SessionOptions& options = {}, int index = 0) {
    return cuda::open_driver(index, options, libraries());
  }

  static std::unique_ptr<runtime::Program> compile(const ir::Graph& graph, SessionOptions options = {},
                                                   std::unique_ptr<gpu::Driver> driver = nullptr);

 protected:
  void SetUp() override;
  void TearDown() override;
};

/// Two branches that meet, with each kind of launch: cuDNN's, cuBLASLt's and generated ones.
inline constexpr std::string_view kSmallModel = R"(
  input %x: float32[1,3,4,4]
  %left = Conv(%x, float32[8,3,3,3]{...}, float32[8]{...}) {pads=[1,1,1,1]} -> Relu(_)
  %right = Conv(%x, float32[8,3,1,1]{...}) -> Sigmoid(_)
  %both = Mul(%left, %right)
  %flat = Flatten(%both)
  %y = Gemm(%flat, float32[5,128]{...}, float32[5]{...}) {transB=1}
  output %y)";

/// A graph, seeded inputs, and what the reference backend makes of them.
struct Example {
  explicit Example(ir::Graph model);
  explicit Example(std::string_view source) : Example(parse_graph(source)) {}

  /// Empty if the program agrees.
  std::string difference_of(const runtime::Program& program, double tolerance = kLayerTolerance) const {
    return difference(program.run(inputs), expected, tolerance);
  }

  ir::Graph graph;
  NamedTensors inputs;
  std::vector<Tensor> expected;
};

/// The message, if `body` throws an Error with this code; otherwise the test fails.
std::string message_of(ErrorCode code, absl::FunctionRef<void()> body);

}  // namespace graphopt::test
