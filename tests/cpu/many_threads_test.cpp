#include <gmock/gmock.h>

#include "base/format.h"
#include "common/numbers.h"
#include "cpu/kernel_check.h"
#include "cpu/ops/common/task_division.h"

// How convolutions, GEMMs and poolings divide among many threads.

namespace graphopt::test {
namespace {

constexpr size_t kManyThreads = 16;

/// The tasks of each phase of a graph's only node, in channels-last if it has four axes.
std::vector<size_t> tasks_of_phases(const cpu::KernelDef& algorithm, const std::string& source) {
  ir::Graph graph = parse_graph(source);
  const ir::Node& node = *graph.first();
  if (node.output()->type().rank() == 4) node.output()->set_layout(ir::Layout::ChannelsLast);
  const target::KernelPtr kernel = algorithm.make(node, {Workers(kManyThreads)});
  const target::BoundKernel bound = kernel->bind(target::Operands(node)).value();
  std::vector<size_t> tasks;
  for (const target::Phase& phase : bound.phases) tasks.push_back(phase.tasks);
  return tasks;
}

TEST(ManyThreads, GetThePartsThatEndSoonest) {
  EXPECT_EQ((cpu::Division{49, 1, 8, 6}.balanced_parts(kManyThreads)), 2);
  EXPECT_EQ((cpu::Division{49, 1, 32, 6}.balanced_parts(kManyThreads)), 1);
  EXPECT_EQ((cpu::Division{128, 1, 12, 6}.balanced_parts(kManyThreads)), 4);
  EXPECT_EQ((cpu::Division{3, 1, 1}.balanced_parts(kManyThreads)), 3);
  EXPECT_EQ((cpu::Division{6400, 20, 1, 6}.balanced_parts(kManyThreads)), 32);
}

TEST(ManyThreads, AreAllBusyOnSmallLayers) {
  for (const auto& [algorithm, source] : {
           std::pair{&cpu::kImplicitGemm,
                     "input %x: float32[1,16,20,20] %y = Conv(%x, float32[16,16,3,3]{...})"},
           {&cpu::kImplicitGemm, "input %x: float32[1,32,7,7] %y = Conv(%x, float32[512,32,1,1]{...})"},
           {&cpu::kImplicitGemm, "input %x: float32[128,32] %y = MatMul(%x, float32[32,768]{...})"},
           {&cpu::kPooling, "input %x: float32[1,128,20,20] %y = MaxPool(%x) {kernel_shape=[5,5]}"},
       }) {
    const size_t tasks = tasks_of_phases(*algorithm, source).front();
    EXPECT_GE(10 * tasks, 9 * round_up(tasks, kManyThreads)) << source;
  }
}

TEST(ManyThreads, GetEquallyManyPanelsOfAWideLayer) {
  const char* source = "input %x: float32[1,32,3,3] %y = Conv(%x, float32[1000,32,1,1]{...}) output %y";
  EXPECT_EQ(tasks_of_phases(cpu::kImplicitGemm, source).front() % kManyThreads, 0);
  const ir::Graph graph = parse_graph(source);
  const auto many = compile(graph, {.threads = kManyThreads});
  const auto one = compile(graph, {.threads = 1});
  EXPECT_EQ(disagreement(*many, graph, random_inputs(graph)), "");
  EXPECT_EQ(difference(many->run(random_inputs(graph)), one->run(random_inputs(graph)), 0), "");
}

TEST(ManyThreads, ShareTheTransformsOfASmallWinogradLayer) {
  // Three stages, and the fallback.
  EXPECT_THAT(tasks_of_phases(cpu::kWinograd4x4,
                              "input %x: float32[1,128,14,14] %y = Conv(%x, float32[128,128,3,3]{...})"),
              testing::ElementsAre(testing::Gt(1), testing::Ge(kManyThreads), testing::Gt(1), testing::_));
}

TEST(ManyThreads, GiveTheBitsOfOneAndContainAnOutlier) {
  for (const char* attributes : {"pads=[1,1,1,1]", "strides=[2,2], pads=[0,1,1,0]"}) {
    const ir::Graph graph = parse_graph(text(R"(
        input %x: float32[1,40,9,11]
        %r = MaxPool(%x) {{kernel_shape=[3,3], {0}}}
        %y = Conv(%x, float32[40,40,3,3]{{...}}, float32[40]{{...}}) {{{0}}} -> Add(_, %r) -> Relu(_)
        output %y)",
                                             attributes));
    for (const char* algorithm : {"lowering", "winograd_4x4"}) {
      const auto many = compile(graph, {.threads = kManyThreads, .forced_algorithm = algorithm});
      const auto one = compile(graph, {.threads = 1, .forced_algorithm = algorithm});
      EXPECT_EQ(local_disagreement(*many, graph, inputs_with(graph, 1e9)), "") << algorithm;
      EXPECT_EQ(difference(many->run(random_inputs(graph)), one->run(random_inputs(graph)), 0), "")
          << algorithm;
    }
  }
}

}  // namespace
}  // namespace graphopt::test
