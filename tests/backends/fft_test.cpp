#include <algorithm>

#include "backends/kernel_check.h"
#include "support/format.h"

namespace graphopt::test {
namespace {

class Fft : public KernelTest {
 protected:
  /// Channels-last, and blocks of 8 or 16 or both, as the vectors' width allows.
  static void check_fft(const std::string& source) {
    EXPECT_GE(check(cpu::kFftConvolution, source), 2) << source;
  }

  /// A convolution with a random window on `axes` axes, a bias or none, and an epilogue.
  std::string convolution(size_t axes, int64_t groups, int64_t group_channels, int64_t group_filters) {
    Shape image{between(1, 2), groups * group_channels};
    Shape weights{groups * group_filters, group_channels};
    Shape result{image[0], weights[0]};
    const Shape strides = chance(2) ? Shape(axes, 1) : list_of(axes, 1, 3);
    const Shape dilations = chance(2) ? Shape(axes, 1) : list_of(axes, 1, 2);
    const Shape pads = list_of(2 * axes, 0, 4);
    const auto long_axis = static_cast<size_t>(between(0, static_cast<int64_t>(axes) - 1));
    for (size_t axis = 0; axis < axes; ++axis) {
      weights.push_back(axis == long_axis ? between(2, 7) : between(1, 4));
      const int64_t extent = (weights.back() - 1) * dilations[axis] + 1;
      const int64_t padding = pads[axis] + pads[axes + axis];
      image.push_back(std::max<int64_t>(extent - padding, 3) + between(0, axis == long_axis ? 20 : 4));
      result.push_back((image.back() + padding - extent) / strides[axis] + 1);
    }
    return text(
        "input %x: float32{} input %r: float32{} "
        "%y = Conv(%x, float32{}{{...}}{}) {{group={}, strides={}, dilations={}, pads={}}}{}",
        image, result, weights, chance(3) ? "" : text(", float32[{}]{{...}}", result[1]), groups, strides,
        dilations, pads,
        one_of({"", " -> Sigmoid(_)", " -> Add(%r, _) -> Relu(_)", " -> QuickGelu(_) {alpha=1} -> Add(_, %r)",
                " -> Sub(%r, _)"}));
  }
};

TEST_F(Fft, OverRandomDenseConvolutions) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 10; ++trial)
      check_fft(convolution(chance(4) ? 1 : 2, 1, one_of({1, 3, 8, 17}), one_of({1, 7, 16, 19})));
  });
}

TEST_F(Fft, OverRandomGroups) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 8; ++trial)
      check_fft(convolution(chance(4) ? 1 : 2, between(2, 5), one_of({1, 2, 5}), one_of({1, 3, 8})));
  });
}

TEST_F(Fft, OverRandomDepthwiseConvolutions) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 10; ++trial) check_fft(convolution(chance(4) ? 1 : 2, one_of({3, 8, 16, 21}), 1, 1));
  });
}

TEST_F(Fft, OverManyBundlesOfTiles) {
  on_each_instruction_set(
      [] { check_fft("input %x: float32[5,2,41,37] %y = Conv(%x, float32[3,2,3,3]{...}) {pads=[1,1,1,1]}"); });
}

TEST_F(Fft, WithLargeKernels) {
  check_fft("input %x: float32[1,3,14,14] %y = Conv(%x, float32[3,1,31,31]{...}) {group=3, pads=[15,15,15,15]}");
  check_fft("input %x: float32[1,2,36,30] %y = Conv(%x, float32[3,2,15,13]{...}) {pads=[7,6,7,6]}");
}

TEST_F(Fft, OverEveryLengthOfTransform) {
  for (int taps = 2; taps <= 256; taps += 1 + taps / 10)
    check_fft(text("input %x: float32[1,2,{}] %y = Conv(%x, float32[2,2,{}]{{...}})", taps + 1, taps));
}

TEST_F(Fft, WhereWindowsSeeOnlyPaddingOrSkipWholeTiles) {
  check_fft("input %x: float32[1,2,3,3] %y = Conv(%x, float32[2,2,2,2]{...}) {pads=[40,0,0,37]}");
  check_fft("input %x: float32[1,2,700] %y = Conv(%x, float32[2,2,5]{...}) {strides=[300]}");
}

TEST_F(Fft, MakesNoOfferForOtherConvolutions) {
  for (const char* conv :
       {"float32[4,4,1,1]{...})", "%w)", "float32[4,4,3,3]{...}) {dilations=[1,200], pads=[0,200,0,200]}"}) {
    EXPECT_EQ(check(cpu::kFftConvolution,
                    text("input %x: float32[1,4,8,8] input %w: float32[4,4,3,3] %y = Conv(%x, {}", conv)),
              0)
        << conv;
  }
}

TEST_F(Fft, RefusesWeightsThatWouldGrowTooLarge) {
  const auto has_offer = [](int dilation) {
    const ir::Graph graph = parse_graph(text(
        "input %x: float32[1,64,128,128] %y = Conv(%x, float32[64,64,2,2]{{...}}) {{dilations=[{0},{0}]}}", dilation));
    return cpu::kFftConvolution.offer(*graph.first(), ir::Layout::ChannelsLast, Workers()).has_value();
  };
  EXPECT_TRUE(has_offer(10));
  EXPECT_FALSE(has_offer(100));
}

}  // namespace
}  // namespace graphopt::test
