#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "base/format.h"
#include "common/expectations.h"
#include "common/graphs.h"
#include "passes/harness.h"
#include "reference/backend.h"

namespace graphopt::test {
namespace {

/// Starts with a convolution whose batch is too large to be left whole.
std::string large(std::string_view rest, int batch = 2) {
  return text("input %x: float32[{},1,{},64] %c = Conv(%x, float32[16,1,1,1]{{...}}) {}", batch, 260 / batch,
              rest);
}

PassSet splitting_in_place() {
  return PassSet::none().enable("BatchSplitting").enable("ConcatInPlace").enable("MemoryReuse");
}

/// The ops from the first TakeImages to the last PutImages.
std::vector<std::string> ops_in_loop(const Inspection& inspection) {
  std::vector<std::string> ops;
  size_t end = 0;
  for (const StepReport& step : inspection.steps) {
    if (!ops.empty() || step.op == "TakeImages") ops.push_back(step.op);
    if (step.op == "PutImages") end = ops.size();
  }
  ops.resize(end);
  return ops;
}

/// How many steps of the loop have this op. Also checks the numbers.
int64_t steps_in_loop(const char* op, const std::string& source) {
  const ir::Graph graph = parse_graph(source + " output %y");
  const auto program = compile(graph, {.passes = splitting_in_place()});
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "") << source;
  const std::vector<std::string> ops = ops_in_loop(program->inspect());
  EXPECT_THAT(ops, testing::Contains("Conv")) << source;
  return std::ranges::count(ops, op);
}

TEST(BatchSplitting, RunsEachImageThroughTheFrontAndJoinsThem) {
  expect_rewrite("BatchSplitting", R"(
    input %x: float32[2,1,130,64]
    %y = Conv(%x, float32[16,1,1,1]{...}))",
                 R"(
    %image = TakeImages(%x)
    %c = Conv(%image, float32[16,1,1,1]{...})
    %y = PutImages(%c, %x))");
}

TEST(BatchSplitting, TakesOpsThatKeepImagesApart) {
  EXPECT_EQ(steps_in_loop("Mul", large("%y = Mul(%c, %x)")), 1);
  EXPECT_EQ(steps_in_loop("Softmax", large("%y = Softmax(%c) {axis=1}")), 1);
  EXPECT_EQ(steps_in_loop("Transpose",
                          large("%r = Reshape(%c, int64[3]{2,16,-1}) %y = Transpose(%r) {perm=[0,2,1]}")),
            1);
  EXPECT_EQ(steps_in_loop("MaxPool", large("%y = MaxPool(%c) {kernel_shape=[1,2]} output %c", 20)), 1);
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
    EXPECT_EQ(steps_in_loop(op, large(text("%y = {}", node))), 0) << node;
  }
}

TEST(BatchSplitting, LeavesSmallImagesAndHeavyWeightsWhole) {
  expect_untouched("BatchSplitting", "input %x: float32[4,2,8,8] %y = Conv(%x, float32[2,2,1,1]{...})");
  EXPECT_EQ(steps_in_loop("Conv", large("%y = Conv(%c, float32[2,16,130,64]{...})")), 1);
}

TEST(BatchSplitting, TakesSmallImagesSeveralAtATimeIfTheBatchDivides) {
  const auto source = [](int batch) {
    return text("input %x: float32[{},1,16,16] %y = Conv(%x, float32[16,1,1,1]{{...}}) output %y", batch);
  };
  const ir::Graph graph = parse_graph(source(66));
  const auto program = compile(graph, {.passes = splitting_in_place()});
  EXPECT_EQ(program->inspect().steps.front().output, "float32[3,1,16,16]");
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
  expect_untouched("BatchSplitting", source(67));
}

TEST(BatchSplitting, ReportsCoverAllIterationsAndNothingIsCopied) {
  const ir::Graph graph = parse_graph(large("%y = Relu(%c) output %y", 4));
  const auto program = compile(graph, {.passes = splitting_in_place()});
  const std::vector<StepReport> steps = program->profile(random_inputs(graph), 1).steps;
  ASSERT_EQ(steps.size(), 4);
  EXPECT_EQ(steps.front().kernel, "view");
  EXPECT_EQ(steps.back().kernel, "view");
  EXPECT_THAT(steps[1].nodes, testing::ElementsAre("c"));
  EXPECT_EQ(steps[1].multiply_adds, 260 * 64 * 16);
  EXPECT_GT(steps[1].milliseconds, 0);
}

TEST(BatchSplitting, CopiesImagesThatLieWithinOthersAndKeepsResultsForTheBack) {
  const ir::Graph graph = parse_graph(large(R"(
      %scale = Neg(float32[1,16,1,1]{...})
      %r = Relu(%c)
      %all = Concat(%x, %c, %r) {axis=1}
      %top, %rest = Split(%all, int64[2]{17,16}) {axis=1}
      %t = Abs(%top)
      %a = ReduceSum(%t, int64[1]{0})
      %m = Mul(%r, %scale)
      %b = ReduceSum(%m, int64[1]{0})
      %again = Flatten(%rest)
      output %a  output %b  output %rest  output %again)"));
  const NamedTensors inputs = random_inputs(graph);
  const std::vector<Tensor> expected = reference_results(graph, inputs);
  for (const PassSet& passes :
       {splitting_in_place(), splitting_in_place().disable("ConcatInPlace"), PassSet::defaults()}) {
    const auto program = compile(graph, {.threads = 2, .passes = passes});
    EXPECT_THAT(ops_in_loop(program->inspect()), testing::Contains("Concat"));
    EXPECT_EQ(difference(program->run(inputs), expected, kLayerTolerance), "");
  }
}

TEST(BatchSplitting, ResultsLeaveTheLoopInTheRegionsLayout) {
  const ir::Graph graph = parse_graph(R"(
      input %x: float32[8,16,36,32]
      %c = Conv(%x, float32[16,16,3,3]{...}) {pads=[1,1,1,1]}
      %p = MaxPool(%c) {kernel_shape=[4,4], strides=[4,4]}
      %s = Conv(%p, float32[16,16,3,3]{...})
      %y = MaxPool(%s) {kernel_shape=[2,2]}
      output %y)");
  const auto reorders = [](const Inspection& each) {
    return std::ranges::count(each.steps, "Reorder", &StepReport::op);
  };
  const auto looping = compile(graph, {.threads = 1});
  const auto whole = compile(graph, {.threads = 1, .passes = PassSet::defaults().disable("BatchSplitting")});
  EXPECT_THAT(ops_in_loop(looping->inspect()), testing::Contains("Conv"));
  EXPECT_LE(reorders(looping->inspect()), reorders(whole->inspect()));
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(difference(looping->run(inputs), whole->run(inputs), kLayerTolerance), "");
}

/// The reference kernels, with one plan for each class of sizes.
class FreeSizeReference final : public target::Backend {
 public:
  bool takes_free_sizes() const override { return true; }
  bool supports_fused(const ir::Node& /*node*/) const override { return true; }
  std::optional<target::LayoutOffer> offer(const ir::Node& /*node*/, ir::Layout /*region*/) const override {
    return std::nullopt;
  }
  double reorder_cost(const ir::Type& /*type*/, ir::Layout /*layout*/) const override { return 0; }
  target::KernelPtr lower(const ir::Node& node) const override { return reference::lower(node); }
};

TEST(BatchSplitting, OnePlanServesFreeBatchesAndHeights) {
  const ir::Graph graph = parse_graph(R"(
      input %x: float32[N,1,H,W]
      %c = Conv(%x, float32[16,1,1,1]{...})
      %shape = Shape(%c)
      %leading = Slice(%shape, int64[1]{0}, int64[1]{2})
      %target = Concat(%leading, int64[1]{-1}) {axis=0}
      %flat = Reshape(%c, %target)
      %y = Abs(%flat)
      output %y  output %shape)");
  const auto program = compile(graph, {}, std::make_unique<FreeSizeReference>());
  for (const auto& [batch, height, width] :
       {std::array<int64_t, 3>{2, 28, 113}, {3, 29, 112}, {2, 31, 115}}) {
    const NamedTensors inputs = random_inputs(graph, {{"N", batch}, {"H", height}, {"W", width}});
    EXPECT_EQ(disagreement(*program, graph, inputs), "");
    const Inspection inspection = program->inspect({{"x", {batch, 1, height, width}}});
    EXPECT_THAT(ops_in_loop(inspection), testing::Contains("Abs"));
    EXPECT_EQ(std::ranges::count(inspection.steps, "PutImages", &StepReport::op), 1);
  }
  EXPECT_EQ(program->model().cached_plans(), 1);
}

TEST(BatchSplitting, RefusesALoopThatIsNotClosed) {
  for (const auto& [rest, fault] :
       {std::pair{"%y = Relu(%i)", "needs a PutImages"},
        {"%y = PutImages(%x, %x)", "puts what it has made"},
        {"%r = Relu(%x) %j = TakeImages(%r) %y = PutImages(%j, %x)", "takes images from inputs"},
        {"%j = TakeImages(%x) {count=2} %y = PutImages(%j, %x)", "not the loop's"},
        {"%p = PutImages(%i, %x) %y = Add(%p, %i)", "reads its results"}}) {
    const ir::Graph graph =
        parse_graph(text("input %x: float32[4,3] %i = TakeImages(%x) {} output %y", rest));
    EXPECT_THAT([&] { compile(graph, plain_options())->run(random_inputs(graph)); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(fault)));
  }
}

}  // namespace
}  // namespace graphopt::test
