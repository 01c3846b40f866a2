#include "platform/interruption.h"

#include <chrono>
#include <string>

#include "common/expectations.h"
#include "common/graphs.h"
#include "ir/inference.h"
#include "target/tasks.h"

namespace graphopt::runtime {
namespace {

TEST(Interruption, StopsAPhaseBetweenItsTasks) {
  for (const int threads : {1, 3}) {
    std::atomic<bool> cancel = false;
    std::atomic<int> begun = 0;
    const auto give_up = [&](const target::KernelCall& /*call*/, const target::Task& /*task*/) {
      cancel = true;
      ++begun;
    };
    target::BoundKernel kernel = target::Phase{.tasks = 1000, .microseconds = 1e6, .run = give_up};
    const ScopedInterruption interruption({.cancel = &cancel});
    EXPECT_THAT([&] { target::run_phases(kernel, {}, threads); },
                fails_with(ErrorCode::Cancelled, "cancelled"));
    EXPECT_LE(begun, threads);
  }
}

TEST(Interruption, StopsTheReferenceKernelsThatCanRunLong) {
  const std::atomic<bool> cancel = true;
  for (const std::string node : {
           "Conv(%image, float32[2,2,3,3]{...})",
           "ConvTranspose(%image, float32[2,2,3,3]{...})",
           "MatMul(%image, %image)",
           "Det(%image)",
           R"(Einsum(%image, %image) {equation="abij,abjk->abik"})",
           "MaxPool(%image) {kernel_shape=[2,2]}",
           "AveragePool(%image) {kernel_shape=[2,2]}",
           "LpPool(%image) {kernel_shape=[2,2]}",
           "TopK(%image, int64[1]{2})",
           "GridSample(%image, float32[1,3,3,2]{...})",
           "RoiAlign(%image, float32[1,4]{0,0,5,5}, int64[1]{0})",
           "DFT(float32[2,8,2]{...})",
           "LSTM(float32[2,1,3]{...}, float32[1,8,3]{...}, float32[1,8,2]{...})",
           "NonMaxSuppression(float32[1,5,4]{...}, float32[1,1,5]{...}, int64[1]{5})",
       }) {
    const ir::Graph graph =
        test::parse_graph("input %image: float32[1,2,16,16]  %y = " + node + " output %y");
    const Tensor image(ElementType::Float32, {1, 2, 16, 16});
    std::vector<Tensor> inputs;
    for (const ir::Value* input : graph.nodes().front().inputs())
      inputs.push_back(input->constant() ? input->constant()->tensor() : image);
    const auto evaluate = [&] { ir::evaluate(graph.nodes().front().op(), inputs, 1); };
    EXPECT_NO_THROW(evaluate()) << node;
    const ScopedInterruption interruption({.cancel = &cancel});
    EXPECT_THAT(evaluate, fails_with(ErrorCode::Cancelled, "cancelled")) << node;
  }
}

void expect_deadline_stops(std::string_view source) {
  const ir::Graph graph = test::parse_graph(source);
  const auto program = test::compile(graph, {.threads = 2});
  NamedTensors zeros;
  for (const TensorInfo& input : program->interface().inputs())
    zeros.emplace_back(input.name, Tensor(input.type, graph.inputs()[zeros.size()]->type().shape()));
  const RunOptions options{.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(100)};
  EXPECT_THAT([&] { program->run(zeros, options); }, fails_with(ErrorCode::Cancelled, "deadline"));
}

// Each of these is one step, which would take from seconds to many minutes.

TEST(Interruption, ADeadlineStopsADynamicNode) {
  expect_deadline_stops(R"(
      input %boxes: float32[1,200000,4]  input %scores: float32[1,1,200000]
      %y = NonMaxSuppression(%boxes, %scores, int64[1]{200000})  output %y)");
}

TEST(Interruption, ADeadlineStopsARecurrentLayer) {
  expect_deadline_stops(R"(
      input %x: float32[100000,1,1]
      %y = LSTM(%x, float32[1,1024,1]{...}, float32[1,1024,256]{...})  output %y)");
}

}  // namespace
}  // namespace graphopt::runtime
