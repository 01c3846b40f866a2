#include <algorithm>
#include <map>
#include <string>

#include "common/expectations.h"
#include "common/graphs.h"
#include "runtime/program.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

using Sizes = std::map<std::string, int64_t>;

class FreeSizes : public testing::Test {
 protected:
  void load(std::string_view source, SessionOptions options = {.threads = 2}) {
    graph_ = test::parse_graph(source);
    program_ = test::compile(graph_, std::move(options));
  }

  void expect_right(const NamedTensors& inputs) const {
    EXPECT_EQ(test::disagreement(*program_, graph_, inputs), "");
  }

  void expect_right_for(std::initializer_list<Sizes> all) const {
    for (const Sizes& sizes : all) expect_right(test::random_inputs(graph_, sizes));
  }

  size_t plans() const { return program_->model().cached_plans(); }

  ir::Graph graph_;
  std::unique_ptr<Program> program_;
};

TEST_F(FreeSizes, OnePlanServesEveryLength) {
  load(R"(
      input %x: float32[2,S,6]
      %shape = Shape(%x)
      %length = Gather(%shape, int64[1]{1})
      %target = Concat(%length, int64[1]{-1}) {axis=0}
      %rows = Reshape(%x, %target)
      %both = Concat(%rows, %rows) {axis=0}
      %y = Softmax(%both)
      output %y  output %shape)");
  expect_right_for({{{"S", 5}}, {{"S", 300}}, {{"S", 2}}, {{"S", 2}}, {{"S", 41}}});
  EXPECT_EQ(plans(), 1);
}

TEST_F(FreeSizes, ZeroOneAndEqualSizesHaveClassesOfTheirOwn) {
  load("input %a: float32[A,B]  input %b: float32[B]  %y = Add(%a, %b)  output %y");
  expect_right_for({{{"A", 3}, {"B", 4}}, {{"A", 9}, {"B", 2}}});
  EXPECT_EQ(plans(), 1);
  expect_right_for({{{"A", 4}, {"B", 4}}, {{"A", 1}, {"B", 4}}, {{"A", 0}, {"B", 4}}, {{"A", 1}, {"B", 7}}});
  EXPECT_EQ(plans(), 4);
}

TEST_F(FreeSizes, WhatFollowsFromTheSizesIsComputedAgainWhenTheyChange) {
  load(R"(
      input %x: float32[S]
      %size = Size(%x)
      %steps = Range(int64[]{0}, %size, int64[]{1})
      %real = Cast(%steps) {to=1}
      %wave = Sin(%real)
      %sum = Add(%x, %wave)
      %y = Tanh(%sum)
      output %y  output %wave)");
  expect_right_for({{{"S", 5}}, {{"S", 5}}, {{"S", 90}}, {{"S", 90}}, {{"S", 5}}});
  EXPECT_EQ(plans(), 1);
}

TEST_F(FreeSizes, SizesMayComeFromFloatingPointArithmetic) {
  load(R"(
      input %x: float32[S]
      %shape = Shape(%x)
      %real = Cast(%shape) {to=1}
      %root = Sqrt(%real)
      %end = Cast(%root) {to=7}
      %y = Slice(%x, int64[1]{0}, %end)
      output %y  output %root)");
  expect_right_for({{{"S", 5}}, {{"S", 50}}, {{"S", 51}}, {{"S", 100}}});
  EXPECT_EQ(plans(), 1);
}

TEST_F(FreeSizes, ASlicesStartIsAnOperand) {
  load(R"(
      input %x: float32[100,4]
      input %start: int64[1]
      %end = Add(%start, int64[1]{2})
      %rows = Slice(%x, %start, %end)
      %y = Relu(%rows)
      output %y)");
  NamedTensors inputs = test::random_inputs(graph_);
  const auto expect_right_from = [&](std::initializer_list<int64_t> starts) {
    for (const int64_t start : starts) expect_right({inputs[0], {"start", make_list({start})}});
  };
  expect_right_from({2, 5, 97, 3, 98});
  EXPECT_EQ(plans(), 1);
  expect_right_from({0, 1, -1, -2, -4, -50, -101, 99, 100, 200, INT32_MAX});
}

// Only the Slice's size is used, so nothing but the guard remembers that it was assumed to be 5.
TEST_F(FreeSizes, SizesThatBreakAnAssumptionGetAnotherPlan) {
  load(R"(
      input %x: float32[S]
      %front = Slice(%x, int64[1]{0}, int64[1]{5})
      %size = Size(%front)
      %real = Cast(%size) {to=1}
      %y = Mul(%x, %real)
      output %y)");
  expect_right_for({{{"S", 9}}, {{"S", 3}}, {{"S", 5}}, {{"S", 4}}, {{"S", 70}}});
}

TEST_F(FreeSizes, SizesAreFollowedThroughInt32) {
  load(R"(
      input %x: float32[S,6]
      %shape = Shape(%x)
      %narrow = Cast(%shape) {to=6}
      %scaled = Mul(%narrow, int32[2]{2,1})
      %halved = Div(%scaled, int32[2]{1,2})
      %target = Cast(%halved) {to=7}
      %y = Reshape(%x, %target)
      output %y)");
  expect_right_for({{{"S", 9}}, {{"S", 3}}});
  EXPECT_THAT(program_->inspect({{"x", {4, 6}}}).graph, testing::HasSubstr("float32[2*S,3]"));
}

TEST_F(FreeSizes, SizesThatAnOpRefusesNameItAndSpoilNothing) {
  load(R"(
      input %x: float32[S]
      %pairs = Reshape(%x, int64[2]{-1,2})
      %y = Add(%pairs, float32[3,2]{...})
      output %y)");
  const auto run = [&](int64_t size) { program_->run(test::random_inputs(graph_, {{"S", size}})); };
  for (int round = 0; round < 2; ++round) {
    expect_right_for({{{"S", 6}}, {{"S", 2}}});
    EXPECT_THAT([&] { run(7); }, fails_with(ErrorCode::InvalidInput, R"(node "pairs" (Reshape))"));
    EXPECT_THAT([&] { run(7); }, fails_with(ErrorCode::InvalidInput, R"(node "pairs" (Reshape))"));
    EXPECT_THAT([&] { run(8); }, fails_with(ErrorCode::InvalidInput, R"(node "y" (Add))"));
  }
}

TEST_F(FreeSizes, ReportsHaveTheSizesThatWereAskedFor) {
  load("input %x: float32[S,4]  %a = Softmax(%x)  %y = Transpose(%a)  output %y");
  for (const int64_t size : {5, 1000}) {
    const Inspection inspection = program_->inspect({{"x", {size, 4}}});
    ASSERT_EQ(inspection.steps.size(), 2);
    EXPECT_EQ(inspection.steps.back().output, text("float32[4,{}]", size));
    EXPECT_GE(inspection.live_bytes, size * 4 * sizeof(float));
    EXPECT_LT(inspection.arena_bytes, 2 * size * 4 * sizeof(float) + 256);
    EXPECT_EQ(program_->profile(test::random_inputs(graph_, {{"S", size}}), 1).steps.back().output,
              inspection.steps.back().output);
  }
  EXPECT_EQ(plans(), 1);
}

TEST_F(FreeSizes, AStrictSessionHasAPlanForEachShape) {
  load("input %x: float32[S]  %y = Relu(%x)  output %y", {.strict = true});
  for (const int64_t size : {5, 6}) program_->prepare({{"x", {size}}});
  EXPECT_EQ(plans(), 2);
}

}  // namespace
}  // namespace graphopt::runtime
