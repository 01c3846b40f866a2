#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <map>
#include <string>

#include "base/format.h"
#include "base/rounding.h"
#include "common/graphs.h"
#include "cpu/ops/conv/int8/banded.h"
#include "cpu/ops/conv/int8/word_groups.h"

// Whole int8 graphs in one plan for many sizes. Static scales are powers of two, so that nothing rounds
// differently.

namespace graphopt::test {
namespace {

using testing::Contains;
using testing::StartsWith;

class Int8FreeSizes : public testing::Test {
 protected:
  using Sizes = std::map<std::string, int64_t>;

  void load(const std::string& source, const SessionOptions& options = {.threads = 3}) {
    graph_ = parse_graph(source + "  output %y");
    program_ = compile(graph_, options);
  }

  /// Returns the kernels of the plan.
  std::vector<std::string> expect_one_plan_for(std::initializer_list<Sizes> all,
                                               double tolerance = kLayerTolerance) const {
    InputShapes shapes;
    for (const Sizes& sizes : all) {
      const NamedTensors inputs = random_inputs(graph_, sizes);
      EXPECT_EQ(disagreement(*program_, graph_, inputs, tolerance), "");
      for (const auto& [name, tensor] : inputs) shapes[name] = tensor.shape();
    }
    EXPECT_EQ(program_->model().cached_plans(), 1);
    std::vector<std::string> kernels;
    for (const StepReport& step : program_->inspect(shapes).steps) {
      EXPECT_FALSE(step.is_reference) << step.op;
      kernels.push_back(step.kernel);
    }
    return kernels;
  }

  ir::Graph graph_;
  std::unique_ptr<runtime::Program> program_;
};

TEST_F(Int8FreeSizes, DynamicQuantizationAtAnyLength) {
  load(R"(
      input %x: float32[1,S,200]
      input %r: float32[1,S,20]
      %m = DynamicQuantizeMatMul(%x, int8[200,20]{...}, float32[20]{...}, float32[]{0.125})
      %y = Add(%m, %r))");
  EXPECT_THAT(expect_one_plan_for({{{"S", 4}}, {{"S", 260}}, {{"S", 2}}, {{"S", 65}}}),
              testing::ElementsAre(StartsWith("integer:")));
}

TEST_F(Int8FreeSizes, AResidualMayTurnOutToBroadcast) {
  load(R"(
      input %x: float32[A,8]
      input %r: float32[B,5]
      %rows = Slice(%r, int64[1]{1}, int64[1]{1000})
      %m = DynamicQuantizeMatMul(%x, int8[8,5]{...}, none, float32[]{0.125})
      %y = Add(%m, %rows))");
  for (const Sizes& sizes : {Sizes{{"A", 4}, {"B", 5}}, Sizes{{"A", 4}, {"B", 2}}, Sizes{{"A", 6}, {"B", 7}}})
    EXPECT_EQ(disagreement(*program_, graph_, random_inputs(graph_, sizes)), "");
}

TEST_F(Int8FreeSizes, AQuantizedImageNetwork) {
  const auto layer = [](std::string_view from, std::string_view weights, std::string_view attributes,
                        std::string_view to) {
    return text(
        "  {3}c = QuantizedConv({0}, int8{1}{{...}}, none, float32[]{{0.25}}, none, float32[]{{0.5}}, "
        "uint8[]{{3}}) {{{2}}}"
        "  {3} = QuantizeLinear({3}c, float32[]{{16}}, uint8[]{{9}})",
        from, weights, attributes, to);
  };
  load("input %x: uint8[N,3,H,W]" + layer("%x", "[8,3,3,3]", "strides=[2,2], auto_pad=\"SAME_LOWER\"", "%a") +
       layer("%a", "[8,1,3,3]", "group=8, pads=[1,1,1,1]", "%b") + layer("%b", "[20,8,1,1]", "", "%d") +
       "  %y = MaxPool(%d) {kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]}");
  const auto kernels = expect_one_plan_for(
      {{{"N", 2}, {"H", 9}, {"W", 14}}, {{"N", 3}, {"H", 20}, {"W", 7}}, {{"N", 4}, {"H", 8}, {"W", 27}}});
  EXPECT_THAT(kernels, testing::IsSupersetOf({"integer:channels", "integer:pooling"}));
}

TEST_F(Int8FreeSizes, ALongSignalIsCutIntoBands) {
  for (const int threads : {1, 3}) {
    load(
        "input %x: uint8[1,3,S]  %y = ConvInteger(%x, int8[5,3,7]{...}, uint8[]{4}) {strides=[2], "
        "pads=[30,25]}",
        {.threads = threads});
    EXPECT_THAT(expect_one_plan_for({{{"S", 1800}}, {{"S", 5001}}}), Contains(StartsWith("integer:")));
  }
}

TEST_F(Int8FreeSizes, ATypicalSizeNeedNotFitTheWindow) {
  load("input %x: uint8[1,2,S]  %y = ConvInteger(%x, int8[3,2,5]{...}) {dilations=[700]}");
  EXPECT_THAT(expect_one_plan_for({{{"S", 2801}}, {{"S", 2850}}}), Contains(StartsWith("integer:")));
}

TEST_F(Int8FreeSizes, APlainConvolutionGoesThroughChannelsLast) {
  load("input %x: int8[N,3,H,W]  %y = ConvInteger(%x, int8[5,3,2,3]{...}) {pads=[1,0,2,1]}",
       {.passes = PassSet::none()});
  EXPECT_THAT(expect_one_plan_for({{{"N", 2}, {"H", 9}, {"W", 14}}, {{"N", 3}, {"H", 20}, {"W", 7}}}),
              testing::ElementsAre(StartsWith("converted:integer:")));
}

TEST_F(Int8FreeSizes, BFloat16GoesThroughFloat32) {
  load("input %x: bfloat16[S,5]  input %b: bfloat16[5]  %y = Mul(%x, %b)", {.passes = PassSet::none()});
  EXPECT_THAT(expect_one_plan_for({{{"S", 2}}, {{"S", 300}}, {{"S", 7}}}, kBFloat16Tolerance),
              Contains(StartsWith("converted:")));
}

TEST(Int8Bands, KeepSixteenThreadsBusy) {
  constexpr size_t kThreads = 16;
  constexpr size_t kPanelWidth = 16;
  // The height, the width, the channels and the filters.
  using Layer = std::array<size_t, 4>;
  for (const auto& [height, width, channels, filters] :
       {Layer{20, 20, 64, 64}, Layer{7, 7, 2048, 512}, Layer{40, 40, 64, 128}, Layer{128, 1, 768, 768}}) {
    const cpu::ConvShape shape{
        {{1, channels, height, width, channels}, {1, filters, height, width, filters}}};
    const size_t panels = filters / kPanelWidth;
    const cpu::int8::Bands bands(shape, panels, {.rows = height, .grain = 1, .microseconds = 1000}, kThreads);
    const size_t busiest = divide_up(bands.tasks(), kThreads) * bands.rows * divide_up(panels, bands.parts);
    EXPECT_GE(height * panels, 13 * busiest) << height;
  }
}

TEST(Int8WordGroups, ADamagedTableIsFound) {
  const auto is_sound = [](const std::vector<cpu::int8::WordGroup>& table) {
    return cpu::int8::are_in_bounds(table);
  };
  EXPECT_TRUE(is_sound({{2, 2}, {0, 1}, {1, 0}, {}}));
  EXPECT_FALSE(is_sound({{3, 2}, {0, 1}, {1, 0}, {}}));
  EXPECT_FALSE(is_sound({{0, 3}, {0, 3}, {}, {}}));
  EXPECT_FALSE(is_sound({{1, 0}, {0, 3}, {}, {}}));
}

TEST(Int8Quantization, MakesNaNZeroAsTheReferenceDoes) {
  const float nan = NAN;
  for (const uint8_t flip : {0, 0x80}) {
    uint8_t byte = 1;
    cpu::int8::quantize(&nan, &byte, 1, {.zero = 100, .flip = flip});
    EXPECT_EQ(byte, 0);
  }
}

TEST(Int8Range, SkipsNaNWhereverItIs) {
  for (size_t place = 2; place < 70; ++place) {
    std::vector<float> numbers(100, 1);
    numbers[0] = -3;
    numbers[1] = 5;
    numbers[place] = NAN;
    const cpu::int8::Range range = cpu::int8::range_of(numbers.data(), numbers.size());
    EXPECT_EQ(std::pair(range.least, range.greatest), std::pair(-3.0F, 5.0F));
  }
}

}  // namespace
}  // namespace graphopt::test
