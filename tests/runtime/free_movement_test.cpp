#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>

#include "common/dice.h"
#include "common/expectations.h"
#include "common/graphs.h"
#include "runtime/program.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

using testing::ElementsAre;

class FreeMovement : public testing::Test {
 protected:
  using Sizes = std::map<std::string, int64_t>;

  void load(std::string_view source, SessionOptions options = {.threads = 2}) {
    graph_ = test::parse_graph(source);
    program_ = test::compile(graph_, std::move(options));
  }

  /// So that no pass rewrites the cuts.
  void load_as_written(std::string_view source) {
    load(source, {.threads = 2, .passes = PassSet::none().enable("ConcatInPlace").enable("MemoryReuse")});
  }

  void expect_right(const NamedTensors& inputs) const {
    EXPECT_EQ(test::disagreement(*program_, graph_, inputs), "");
  }

  void expect_one_plan_for(std::initializer_list<Sizes> all) const {
    for (const Sizes& sizes : all) expect_right(test::random_inputs(graph_, sizes));
    EXPECT_EQ(program_->model().cached_plans(), 1);
  }

  std::vector<std::string> kernels_of(std::initializer_list<std::string_view> ops, const Shape& x) const {
    std::vector<std::string> kernels;
    for (const StepReport& step : program_->inspect({{"x", x}}).steps) {
      if (std::ranges::count(ops, step.op) > 0) kernels.push_back(step.kernel);
    }
    return kernels;
  }

  ir::Graph graph_;
  std::unique_ptr<Program> program_;
};

TEST_F(FreeMovement, ChannelsAreCutAndJoinedInPlace) {
  load(R"(
      input %x: float32[1,32,H,W]
      %a = Resize(%x, none, float32[4]{1,1,2,2}) {mode="linear"}
      %p, %q = Split(%a, int64[2]{16,16}) {axis=1}
      %r = Tanh(%q)
      %large = Resize(%x, none, float32[4]{1,1,2,2})
      %c = Concat(%p, %q, %r, %large) {axis=1}
      %y = Resize(%c, none, float32[4]{1,1,0.5,1}) {mode="linear"}
      output %y)");
  expect_one_plan_for({{{"H", 8}, {"W", 10}}, {{"H", 12}, {"W", 8}}});
  EXPECT_THAT(kernels_of({"Split", "Concat"}, {1, 32, 8, 10}), ElementsAre("view", "view"));
}

TEST_F(FreeMovement, OffsetsMayDependOnTheSizes) {
  load_as_written(R"(
      input %x: float32[1,S,3]
      %a = Tanh(%x)
      %last = Gather(%a, int64[1]{-1}) {axis=1}
      %rest = Slice(%a, int64[1]{1}, int64[1]{9223372036854775807}, int64[1]{1})
      %b = Sub(%rest, %last)
      %c = Sigmoid(%x)
      %all = Concat(%b, %c) {axis=1}
      %y = Neg(%all)
      output %y)");
  expect_one_plan_for({{{"S", 5}}, {{"S", 2}}, {{"S", 300}}});
  EXPECT_THAT(kernels_of({"Gather", "Slice", "Concat"}, {1, 5, 3}), ElementsAre("view", "view", "view"));
}

constexpr std::string_view kWindowsOfWindows = R"(
      %a = Tanh(%x)
      %p, %q = Split(%a, int64[2]{40,56}) {axis=3}
      %t = Transpose(%q) {perm=[0,2,1,3]}
      %s = Slice(%t, int64[2]{1,8}, int64[2]{3,48}, int64[2]{2,3})
      %u = Slice(%p, int64[1]{0}, int64[1]{3}, int64[1]{1}, int64[1]{2})
      %v = Transpose(%u) {perm=[0,2,1,3]}
      %y = Concat(%s, %v) {axis=3}
      output %y)";

TEST_F(FreeMovement, WindowsOfWindowsAreReadInPlace) {
  for (const char* length : {"S", "7"}) {
    load_as_written(text("input %x: float32[2,3,{},96] {}", length, kWindowsOfWindows));
    expect_one_plan_for({{{"S", 7}}, {{"S", 30}}, {{"S", 2}}});
    EXPECT_THAT(kernels_of({"Split", "Transpose", "Slice", "Concat"}, {2, 3, 7, 96}),
                ElementsAre("view", "view", "view", "view", "view", "copy:concat"));
  }
}

TEST_F(FreeMovement, AReaderThatNeedsADenseInputGetsACopy) {
  load_as_written(R"(
      input %x: float32[S,96]
      %s = Slice(%x, int64[1]{8}, int64[1]{72}, int64[1]{1})
      %flat = Reshape(%s, int64[1]{-1})
      %y = Tanh(%flat)
      %z = Transpose(%s)
      output %y  output %z)");
  expect_one_plan_for({{{"S", 7}}, {{"S", 3}}});
  EXPECT_THAT(kernels_of({"Slice"}, {7, 96}), ElementsAre("copy:mapped"));
}

TEST_F(FreeMovement, AWindowMovesWithItsStart) {
  load_as_written(R"(
      input %x: float32[3,200]
      input %start: int64[1]
      %end = Add(%start, int64[1]{64})
      %s = Slice(%x, %start, %end, int64[1]{1})
      %y = Transpose(%s)
      output %y)");
  const NamedTensors inputs = test::random_inputs(graph_);
  for (const int64_t start : {5, 9, 9, 136}) expect_right({inputs[0], {"start", make_list({start})}});
  EXPECT_EQ(program_->model().cached_plans(), 1);
  for (const int64_t start : {0, 190, -100}) expect_right({inputs[0], {"start", make_list({start})}});
}

TEST_F(FreeMovement, RandomCutsJoinsAndUpdatesStayRight) {
  test::Dice dice(5);
  size_t views = 0;
  for (int trial = 0; trial < 30; ++trial) {
    std::vector<std::pair<std::string, int64_t>> values{{"%x", 128}, {"%a", 128}};  // With their widths.
    std::string nodes = "%a = Tanh(%x)";
    const auto any = [&] { return values[dice.between(0, std::ssize(values) - 1)]; };
    for (int i = 0; i < 8; ++i) {
      auto [first, width] = dice.chance(2) ? values.back() : any();
      const std::string name = text("%v{}", i);
      if (dice.chance(4)) {
        const auto [second, more] = any();
        nodes += text(" {} = Concat({}, {}) {{axis=1}}", name, first, second);
        width += more;
      } else if (width > 48 && !dice.chance(3)) {
        const int64_t start = dice.between(0, 16);
        nodes += text(" {} = Slice({}, int64[1]{{{}}}, int64[1]{{{}}}, int64[1]{{1}})", name, first, start,
                      start + width - 16);
        width -= 16;
      } else {
        nodes += text(" {} = Neg({})", name, first);
      }
      values.emplace_back(name, width);
    }
    load_as_written(text("input %x: float32[{},128] {} %y = Concat({}, {}) {{axis=1}} output %y",
                         dice.one_of({"S", "3", "1"}), nodes, values.back().first, any().first));
    SCOPED_TRACE(nodes);
    expect_one_plan_for({{{"S", 4}}, {{"S", 3}}});
    views += std::ranges::count(kernels_of({"Slice"}, test::random_inputs(graph_)[0].second.shape()), "view");
  }
  EXPECT_GT(views, 30);
}

TEST_F(FreeMovement, PadsAndSizesAreOperands) {
  load(R"(
      input %x: float32[1,2,9]
      input %pads: int64[6]
      input %scales: float32[3]
      %wide = Resize(%x, none, %scales) {mode="linear"}
      %y = Pad(%wide, %pads) {mode="edge"}
      output %y)");
  const NamedTensors inputs = test::random_inputs(graph_);
  const auto expect_right_with = [&](int64_t pad, const std::vector<float>& scales) {
    expect_right(
        {inputs[0], {"pads", make_list({0, 0, pad, 0, 0, 3})}, {"scales", Tensor::copy_of(scales, {3})}});
  };
  expect_right_with(2, {1, 1, 2});
  expect_right_with(4, {1, 1, 2});
  expect_right_with(5, {1, 1, 0.7F});
  EXPECT_EQ(program_->model().cached_plans(), 1);
  expect_right_with(-1, {1, 1, 2});
  expect_right_with(2, {1, 2, 1});
}

TEST_F(FreeMovement, MasksAndPositionsNeedNoReferenceKernel) {
  load(R"(
      input %x: float32[S]
      %shape = Shape(%x)
      %square = Concat(%shape, %shape) {axis=0}
      %ones = ConstantOfShape(%square) {value=float32[1]{1}}
      %mask = Trilu(%ones) {upper=0}
      %size = Size(%x)
      %positions = Range(int64[]{0}, %size, int64[]{1})
      %picked = Gather(%x, %positions)
      %y = Mul(%mask, %picked)
      output %y)");
  expect_one_plan_for({{{"S", 5}}, {{"S", 90}}, {{"S", 90}}, {{"S", 2}}});
  EXPECT_THAT(kernels_of({"ConstantOfShape", "Trilu", "Range", "Gather"}, {5}),
              testing::UnorderedElementsAre("loop:fill", "copy:triangle", "loop:range", "copy:lookup"));
}

TEST_F(FreeMovement, AnIndexOutOfRangeIsRefused) {
  for (const char* node : {"Gather(%x, %i)", "GatherElements(%x, %i)", "GatherND(%x, %i)",
                           "ScatterND(%x, %i, float32[]{1})", "Gather(%x, int64[1]{4})"}) {
    load(text("input %x: float32[S] input %i: int64[1] %y = {} output %y", node));
    const auto inputs = [&](int64_t size) {
      return NamedTensors{test::random_inputs(graph_, {{"S", size}})[0], {"i", make_list({4})}};
    };
    expect_right(inputs(5));
    EXPECT_THAT([&] { program_->run(inputs(4)); }, fails_with(ErrorCode::InvalidInput, "out of range"))
        << node;
    expect_right(inputs(6));
  }
}

}  // namespace
}  // namespace graphopt::runtime
