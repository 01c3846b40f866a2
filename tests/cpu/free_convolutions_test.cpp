#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <set>

#include "common/graphs.h"
#include "common/numbers.h"

// Convolutions, GEMMs and poolings in the plan of a class of sizes.

namespace graphopt::test {
namespace {

using testing::Contains;
using testing::IsSupersetOf;

class FreeConvolutions : public testing::Test {
 protected:
  using Sizes = std::map<std::string, int64_t>;

  void load(const std::string& source, SessionOptions options = {.threads = 2}) {
    graph_ = parse_graph(source);
    program_ = compile(graph_, std::move(options));
  }

  void expect_right_for(std::initializer_list<Sizes> all) const {
    for (const Sizes& sizes : all)
      EXPECT_EQ(disagreement(*program_, graph_, random_inputs(graph_, sizes)), "");
  }

  /// One field of each step.
  std::vector<std::string> steps_for(const Shape& x, std::string StepReport::* field) const {
    std::vector<std::string> values;
    for (const StepReport& step : program_->inspect({{"x", x}}).steps) values.push_back(step.*field);
    return values;
  }

  size_t plans() const { return program_->model().cached_plans(); }

  ir::Graph graph_;
  std::unique_ptr<runtime::Program> program_;
};

TEST_F(FreeConvolutions, PaddingAndTheLastWindowFollowTheSizes) {
  load(R"(
      input %x: float32[N,3,H,W]
      %a = Conv(%x, float32[16,3,3,3]{...}) {auto_pad="SAME_LOWER", strides=[2,2]} -> Relu(_)
      %b = MaxPool(%a) {kernel_shape=[2,2], strides=[2,2], ceil_mode=1}
      %c = AveragePool(%b) {kernel_shape=[3,3], auto_pad="SAME_UPPER", strides=[1,2], count_include_pad=1}
      %y = Conv(%c, float32[16,1,3,3]{...}) {group=16, auto_pad="SAME_UPPER", strides=[2,1]}
      output %y)");
  expect_right_for(
      {{{"N", 2}, {"H", 7}, {"W", 8}}, {{"N", 3}, {"H", 26}, {"W", 13}}, {{"N", 2}, {"H", 10}, {"W", 27}}});
  EXPECT_THAT(steps_for({2, 3, 9, 12}, &StepReport::kernel),
              IsSupersetOf({"vector:pooling", "vector:depthwise"}));
  EXPECT_THAT(steps_for({2, 3, 9, 12}, &StepReport::op), Contains(testing::StartsWith("Conv+Relu")));
  EXPECT_EQ(plans(), 1);
}

TEST_F(FreeConvolutions, AnInvertedResidualBlockRunsTileByTile) {
  load(R"(
      input %x: float32[1,16,H,W]
      %a = Conv(%x, float32[64,16,1,1]{...}) -> Relu(_)
      %b = Conv(%a, float32[64,1,3,3]{...}) {group=64, pads=[1,1,1,1]}
      %mean = GlobalAveragePool(%b)
      %gate = Conv(%mean, float32[64,64,1,1]{...}) -> Sigmoid(_)
      %gated = Mul(%b, %gate)
      %y = Conv(%gated, float32[16,64,1,1]{...}) -> Add(_, %x)
      output %y)",
       {.threads = 1});
  expect_right_for({{{"H", 7}, {"W", 9}}, {{"H", 21}, {"W", 8}}});
  EXPECT_THAT(steps_for({1, 16, 9, 12}, &StepReport::kernel), Contains("vector:lowering+depthwise"));
  EXPECT_EQ(plans(), 1);
}

TEST_F(FreeConvolutions, AGemmTakesAnyNumberOfRows) {
  load(R"(
      input %x: float32[B,S,24]
      %h = MatMul(%x, float32[24,24]{...}) -> Add(_, float32[24]{...}) -> Add(_, %x)
      %q, %k = MatMul(%h, float32[24,40]{...}) -> Split(_, int64[2]{15,25}) {axis=2}
      output %q  output %k)");
  expect_right_for({{{"B", 2}, {"S", 3}}, {{"B", 3}, {"S", 150}}, {{"B", 7}, {"S", 2}}});
  EXPECT_THAT(steps_for({2, 5, 24}, &StepReport::kernel),
              testing::ElementsAre("vector:lowering", "vector:lowering"));
  EXPECT_EQ(plans(), 1);
}

TEST_F(FreeConvolutions, AResidualOfUnprovedSizesIsCheckedInEachRun) {
  load(R"(
      input %x: float32[1,16,H,8]
      %r = Conv(%x, float32[16,16,1,1]{...}) {strides=[9,1]}
      %y = Conv(%x, float32[16,16,1,1]{...}) {strides=[7,1]} -> Add(_, %r)
      output %y)");
  expect_right_for({{{"H", 7}}, {{"H", 13}}, {{"H", 21}}});
  EXPECT_THAT(steps_for({1, 16, 13, 8}, &StepReport::op), Contains("Conv+Add"));
  EXPECT_EQ(plans(), 1);
  expect_right_for({{{"H", 8}}, {{"H", 13}}});  // At 8 the residual has one row, and is broadcast.
}

TEST_F(FreeConvolutions, TransformsFallBackAtEverySize) {
  for (const char* algorithm : {"winograd_4x4", "fft"}) {
    load(R"(input %x: float32[1,8,H,W]  %r = Conv(%x, float32[8,8,1,1]{...})
            %c = Conv(%x, float32[8,8,3,3]{...}) {pads=[1,1,1,1]} -> Add(_, %r)
            %y = Conv(%c, float32[8,8,1,1]{...})  output %y)",
         {.threads = 2, .forced_algorithm = algorithm});
    for (const Sizes& sizes : {Sizes{{"H", 9}, {"W", 14}}, Sizes{{"H", 25}, {"W", 7}}}) {
      for (const float wild : {NAN, INFINITY, 1e9F}) {
        const NamedTensors inputs = random_inputs(graph_, sizes);
        Tensor image = inputs[0].second;
        image.data<float>()[101] = wild;
        EXPECT_EQ(local_disagreement(*program_, graph_, inputs), "") << wild << " in " << algorithm;
      }
      expect_right_for({sizes});
    }
    EXPECT_THAT(steps_for({1, 8, 9, 14}, &StepReport::algorithm), Contains(algorithm));
    EXPECT_EQ(plans(), 1);
  }
}

TEST_F(FreeConvolutions, ClassesAgreeOnAWinogradTile) {
  load("input %x: float32[1,64,H,W] %y = Conv(%x, float32[64,64,3,3]{...}) {pads=[1,1,1,1]} output %y",
       {.threads = 1});
  std::set<std::string> algorithms;
  for (const Shape& x : {Shape{1, 64, 20, 21}, Shape{1, 64, 20, 80}, Shape{1, 64, 60, 80}}) {
    for (const std::string& name : steps_for(x, &StepReport::algorithm)) algorithms.insert(name);
  }
  EXPECT_THAT(algorithms, testing::ElementsAre("", "winograd_4x4"));
  EXPECT_EQ(plans(), 3);
}

}  // namespace
}  // namespace graphopt::test
