#include <gtest/gtest.h>

#include <algorithm>

#include "base/format.h"
#include "common/graphs.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

/// Starts with a convolution whose batch is too large to be left whole.
std::string large(std::string_view rest, int batch = 2) {
  return text("input %x: float32[{},1,{},64] %c = Conv(%x, float32[16,1,1,1]{{...}}) {}", batch, 260 / batch,
              rest);
}

/// How many steps have this op. Also checks the numbers.
int64_t steps_with(const char* op, const std::string& source) {
  const ir::Graph graph = parse_graph(source + " output %y");
  const NamedTensors inputs = random_inputs(graph);
  const auto program = compile(
      graph,
      {.passes = PassSet::none().enable("BatchSplitting").enable("ConcatInPlace").enable("MemoryReuse")});
  EXPECT_EQ(disagreement(*program, graph, inputs), "") << source;
  return std::ranges::count(program->inspect().steps, op, &StepReport::op);
}

TEST(BatchSplitting, RunsEachImageThroughTheFrontAndJoinsThem) {
  expect_rewrite("BatchSplitting", R"(
    input %x: float32[2,1,130,64]
    %y = Conv(%x, float32[16,1,1,1]{...}))",
                 R"(
    %w = float32[16,1,1,1]{...}
    %x0 = Slice(%x, int64[1]{0}, int64[1]{1})
    %y0 = Conv(%x0, %w)
    %x1 = Slice(%x, int64[1]{1}, int64[1]{2})
    %y1 = Conv(%x1, %w)
    %y = Concat(%y0, %y1) {axis=0})");
}

TEST(BatchSplitting, TakesOpsThatKeepImagesApart) {
  EXPECT_EQ(steps_with("Mul", large("%y = Mul(%c, %x)")), 2);
  EXPECT_EQ(steps_with("Softmax", large("%y = Softmax(%c) {axis=1}")), 2);
  EXPECT_EQ(
      steps_with("Transpose", large("%r = Reshape(%c, int64[3]{2,16,-1}) %y = Transpose(%r) {perm=[0,2,1]}")),
      2);
  EXPECT_EQ(steps_with("MaxPool", large("%y = MaxPool(%c) {kernel_shape=[1,2]} output %c", 20)), 16);
}

TEST(BatchSplitting, StopsWhereImagesMixOrTheBatchSizeIsAnOperand) {
  for (const auto& [op, node] : {std::pair{"Softmax", "Softmax(%c) {axis=0}"},
                                 {"Add", "Add(%c, float32[2,1,1,1]{...})"},
                                 {"Reshape", "Reshape(%c, int64[2]{4,-1})"},
                                 {"Gather", "Gather(%c, int64[2]{1,0})"},
                                 {"Gather", "Gather(%c, int64[2]{0,1})"},
                                 {"Pad", "Pad(%c, int64[8]{1,0,0,0,-1,0,0,0})"},
                                 {"Resize", "Resize(%c, none, none, int64[4]{2,16,130,65})"},
                                 {"ReduceSum", "ReduceSum(%c, int64[1]{0})"}}) {
    EXPECT_EQ(steps_with(op, large(text("%y = {}", node))), 1) << node;
  }
}

TEST(BatchSplitting, LeavesSmallImagesAndHeavyWeightsWhole) {
  expect_untouched("BatchSplitting", "input %x: float32[4,2,8,8] %y = Conv(%x, float32[2,2,1,1]{...})");
  EXPECT_EQ(steps_with("Conv", large("%y = Conv(%c, float32[2,16,130,64]{...})")), 3);
}

}  // namespace
}  // namespace graphopt::test
