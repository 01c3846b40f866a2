#include <algorithm>

#include "base/format.h"
#include "cpu/kernel_check.h"

// Our own convolution algorithms, each held to float64 wherever it makes an offer.

namespace graphopt::test {
namespace {

constexpr std::array kWinograds{&cpu::kWinograd2x2, &cpu::kWinograd3x3, &cpu::kWinograd4x4,
                                &cpu::kWinograd5x5, &cpu::kWinograd6x6};

struct Channels {
  int64_t groups;
  int64_t per_group;
  int64_t filters_per_group;
};

struct Window {
  Shape kernel;
  Shape strides;
  Shape dilations;
};

class Algorithms : public KernelTest {
 protected:
  /// There is always an offer for channels-last, and one for blocks if they are as wide as a vector.
  static void check_offered(const cpu::KernelDef& kernel, const std::string& source) {
    EXPECT_GE(check(kernel, source), 1) << kernel.algorithm << " declines " << source;
  }

  Channels any_channels() {
    if (chance(3)) return {between(2, 4), one_of({1, 2, 5, 8}), one_of({1, 3, 8, 16})};
    return {1, one_of({1, 3, 8, 12, 17}), one_of({1, 7, 16, 24, 35})};
  }

  Channels depthwise() { return {one_of({3, 8, 16, 21}), 1, 1}; }

  Window any_window(int64_t shortest = 1) {
    const size_t axes = chance(5) ? 1 : 2;
    return {list_of(axes, shortest, chance(2) ? 3 : 5), list_of(axes, 1, chance(2) ? 1 : 3),
            list_of(axes, 1, chance(3) ? 2 : 1)};
  }

  static Window square(int64_t kernel, int64_t stride) {
    return {{kernel, kernel}, {stride, stride}, {1, 1}};
  }

  /// With random sizes and pads, a bias or none, and an epilogue.
  std::string convolution(const Channels& channels, const Window& window) {
    const size_t axes = window.kernel.size();
    Shape image{between(1, 2), channels.groups * channels.per_group};
    Shape weights{channels.groups * channels.filters_per_group, channels.per_group};
    Shape result{image[0], weights[0]};
    const Shape pads = list_of(2 * axes, 0, one_of({0, 1, 3}));
    for (size_t axis = 0; axis < axes; ++axis) {
      const int64_t extent = (window.kernel[axis] - 1) * window.dilations[axis] + 1;
      const int64_t padding = pads[axis] + pads[axes + axis];
      weights.push_back(window.kernel[axis]);
      image.push_back(std::max<int64_t>(extent - padding, 2) + between(0, axis + 1 == axes ? 18 : 7));
      result.push_back((image.back() + padding - extent) / window.strides[axis] + 1);
    }
    return text(
        "input %x: float32{} input %r: float32{} %y = Conv(%x, float32{}{{...}}{}) {{group={}, strides={}, "
        "dilations={}, pads={}}}{}",
        image, result, weights, chance(3) ? "" : text(", float32[{}]{{...}}", result[1]), channels.groups,
        window.strides, window.dilations, pads, any_epilogue());
  }

  const char* any_epilogue() {
    return one_of({"", " -> Relu(_)", " -> Sigmoid(_)", " -> Add(%r, _) -> Relu(_)", " -> Add(_, %r)",
                   " -> QuickGelu(_) {alpha=1} -> Add(_, %r)", " -> Relu(_) -> Add(_, %r) -> HardSwish(_)",
                   " -> Clip(_, float32[]{0.5}, float32[]{2})"});
  }
};

TEST_F(Algorithms, ImplicitGemmOverRandomConvolutions) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial)
      check_offered(cpu::kImplicitGemm,
                    convolution(any_channels(), chance(4) ? square(1, between(1, 2)) : any_window()));
  });
  EXPECT_GE(checks_with_free_sizes, 30);
}

TEST_F(Algorithms, ImplicitGemmAtEveryTileSize) {
  on_each_instruction_set([] {
    for (int rows = 1; rows <= 9; ++rows) {
      for (const int columns : {4, 8, 12, 16, 24, 32, 48, 64})
        check_offered(cpu::kImplicitGemm,
                      text("input %x: float32[{0},{1}] %y = MatMul(%x, float32[{1},{2}]{{...}})", rows,
                           7 + rows % 2, columns));
    }
  });
}

TEST_F(Algorithms, ImplicitGemmOverRandomMatMuls) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 20; ++trial) {
      const int64_t rows = between(1, 40);
      const int64_t depth = between(1, 50);
      const int64_t columns = between(1, 90);
      const std::string bias = text("float32[{}]{{...}}", columns);
      check_offered(cpu::kImplicitGemm, text("input %x: float32[2,{0},{1}] input %r: float32[2,{0},{2}] %y = "
                                             "MatMul(%x, float32[{1},{2}]{{...}}) -> Add({3}, _){4}",
                                             rows, depth, columns, bias, any_epilogue()));
      check_offered(cpu::kImplicitGemm,
                    text("input %x: float32[{0},{1}] input %r: float32[{0},{2}] %y = "
                         "Gemm(%x, float32[{2},{1}]{{...}}{3}) {{transB=1}}{4}",
                         rows, depth, columns, chance(2) ? "" : ", " + bias, any_epilogue()));
    }
  });
  EXPECT_GE(checks_with_free_sizes, 30);
}

TEST_F(Algorithms, DepthwiseOverRandomConvolutions) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial)
      check_offered(
          cpu::kDepthwise,
          convolution(depthwise(), chance(3) ? any_window() : square(one_of({3, 5, 7}), between(1, 2))));
  });
  EXPECT_GE(checks_with_free_sizes, 30);
}

TEST_F(Algorithms, DepthwiseWithWindowsOfAnyWidth) {
  on_each_instruction_set([&] {
    for (const int64_t width : {2, 4, 6, 9, 31})
      check_offered(cpu::kDepthwise, convolution({16, 1, 1}, {{between(1, 2), width}, {1, 1}, {1, 1}}));
  });
}

TEST_F(Algorithms, WinogradWithEveryTileKernelAndStride) {
  on_each_instruction_set([&] {
    for (int64_t side = 2; side <= 6; ++side) {
      for (const auto& [kernel, stride] :
           {std::pair{2, 1}, {3, 1}, {3, 1}, {4, 1}, {5, 1}, {3, 2}, {4, 2}, {7, 2}, {8, 3}}) {
        const int64_t points = side + (kernel - 1) / stride;
        const std::string source =
            convolution(chance(2) ? Channels{1, 4, 9} : any_channels(), square(kernel, stride));
        const int layouts = check(*kWinograds[side - 2], source);
        EXPECT_EQ(layouts > 0, points >= 4 && points <= 8) << side << ": " << source;
      }
    }
  });
  EXPECT_GE(checks_with_free_sizes, 20);
}

TEST_F(Algorithms, WinogradAlongOneAxis) {
  on_each_instruction_set([&] {
    for (int64_t side = 2; side <= 6; ++side) {
      for (const auto& [kernel, stride, taps] : {std::array{2, 1, 2},
                                                 {3, 1, 3},
                                                 {5, 1, 5},
                                                 {7, 1, 4},
                                                 {11, 1, 4},
                                                 {3, 2, 2},
                                                 {10, 5, 2},
                                                 {11, 2, 3}}) {
        const int64_t dilation = stride == 1 ? one_of({1, 1, 2, 5}) : 1;
        Window window{{kernel}, {stride}, {dilation}};
        if (chance(2)) {
          const int64_t other = between(0, 1);
          window.kernel.insert(window.kernel.begin() + other, 1);
          window.strides.insert(window.strides.begin() + other, between(1, 2));
          window.dilations.insert(window.dilations.begin() + other, between(1, 2));
        }
        const int64_t points = side + taps - 1;
        const std::string source = convolution(any_channels(), window);
        EXPECT_EQ(check(*kWinograds[side - 2], source) > 0, points >= 4 && points <= 8)
            << side << ": " << source;
      }
    }
  });
}

TEST_F(Algorithms, WinogradWithDilationsAndLongKernels) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 12; ++i) {
      const int64_t kernel = one_of({3, 3, 5, 6, 7, 9});
      check_offered(
          *kWinograds[between(0, 2)],
          convolution(any_channels(), {{kernel, kernel}, {1, 1}, list_of(2, 1, kernel == 3 ? 6 : 2)}));
    }
  });
}

TEST_F(Algorithms, WinogradOverManyBlocksAndStrips) {
  for (const char* window : {"pads=[3,3]", "dilations=[3]", "dilations=[40]", "strides=[2]"})
    check_offered(cpu::kWinograd5x5,
                  text("input %x: float32[2,8,701] %y = Conv(%x, float32[9,8,7]{{...}}) {{{}}}", window));
  check_offered(
      cpu::kWinograd3x3,
      "input %x: float32[2,4,45,41] %y = Conv(%x, float32[5,4,3,3]{...}) {pads=[4,4,4,4], dilations=[4,3]}");
  check_offered(cpu::kWinograd4x4,
                "input %x: float32[2,4,45,41] %y = Conv(%x, float32[5,4,3,3]{...}) {pads=[1,1,1,1]}");
  check_offered(cpu::kWinograd3x3,
                "input %x: float32[1,128,5,7] %y = Conv(%x, float32[136,128,3,3]{...}) {strides=[2,2]}");
}

TEST_F(Algorithms, WinogradKeepsItsPrecisionOrDeclines) {
  const auto layouts = [](const cpu::KernelDef& algorithm, int channels) {
    return check(algorithm,
                 text("input %x: float32[1,{0},8,8] %y = Conv(%x, float32[2,{0},3,3]{{...}})", channels));
  };
  EXPECT_GT(layouts(cpu::kWinograd6x6, 512), 0);
  EXPECT_EQ(layouts(cpu::kWinograd6x6, 1024), 0);
  EXPECT_GT(layouts(cpu::kWinograd4x4, 2048), 0);
}

TEST_F(Algorithms, FftOverRandomConvolutions) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 20; ++trial)
      check_offered(cpu::kFftConv, convolution(chance(3) ? depthwise() : any_channels(), any_window(2)));
  });
  EXPECT_GE(checks_with_free_sizes, 15);
}

TEST_F(Algorithms, FftOverManyTilesAndLargeKernels) {
  for (const char* source :
       {"input %x: float32[5,2,41,37] %y = Conv(%x, float32[3,2,3,3]{...}) {pads=[1,1,1,1]}",
        "input %x: float32[1,3,14,14] %y = Conv(%x, float32[3,1,31,31]{...}) {group=3, pads=[15,15,15,15]}",
        "input %x: float32[1,2,36,30] %y = Conv(%x, float32[3,2,15,13]{...}) {pads=[7,6,7,6]}"}) {
    check_offered(cpu::kFftConv, source);
  }
}

TEST_F(Algorithms, FftOverEveryLengthOfTransform) {
  for (int taps = 2; taps <= 256; taps += 1 + taps / 10)
    check_offered(cpu::kFftConv,
                  text("input %x: float32[1,2,{}] %y = Conv(%x, float32[2,2,{}]{{...}})", taps + 1, taps));
}

TEST_F(Algorithms, FftRefusesWeightsThatWouldGrowTooLarge) {
  const auto has_offer = [](int dilation) {
    ir::Graph graph = parse_graph(text(
        "input %x: float32[1,64,128,128] %y = Conv(%x, float32[64,64,2,2]{{...}}) {{dilations=[{0},{0}]}}",
        dilation));
    return cpu::kFftConv.offer(*graph.first(), ir::Layout::ChannelsLast, {Workers()}).has_value();
  };
  EXPECT_TRUE(has_offer(10));
  EXPECT_FALSE(has_offer(100));
}

TEST_F(Algorithms, WhereWindowsSeeOnlyPaddingOrSkipMostOfTheInput) {
  for (const cpu::KernelDef* algorithm :
       {&cpu::kImplicitGemm, &cpu::kDepthwise, &cpu::kWinograd4x4, &cpu::kFftConv})
    check_offered(
        *algorithm,
        "input %x: float32[1,2,3,3] %y = Conv(%x, float32[2,1,3,3]{...}) {group=2, pads=[40,0,0,37]}");
  for (const cpu::KernelDef* algorithm : {&cpu::kImplicitGemm, &cpu::kDepthwise, &cpu::kFftConv})
    check_offered(*algorithm,
                  "input %x: float32[1,2,700] %y = Conv(%x, float32[2,1,5]{...}) {group=2, strides=[300], "
                  "pads=[310,0]}");
}

TEST_F(Algorithms, MakeNoOfferForWhatTheyCannotDo) {
  const auto layouts = [](const cpu::KernelDef& algorithm, const char* rest) {
    return check(
        algorithm,
        text("input %x: float32[1,4,8,8] input %w: float32[4,4,3,3] input %b: float32[4] %y = Conv(%x, {}",
             rest));
  };
  for (const char* rest :
       {"%w)", "float32[4,4,3,3]{...}, %b)", "float32[4,4,3,3]{...}) -> Add(_, float32[4,1,1]{...})",
        "float32[4,4,3,3]{...}) {pads=[1,1,1,1]} -> Sub(%x, _)"}) {
    for (const cpu::KernelDef* algorithm : {&cpu::kImplicitGemm, &cpu::kWinograd4x4, &cpu::kFftConv})
      EXPECT_EQ(layouts(*algorithm, rest), 0) << rest;
  }
  for (const char* rest :
       {"float32[4,4,3,3]{...}) {strides=[1,2]}", "float32[4,4,3,3]{...}) {dilations=[2,2], strides=[2,2]}",
        "float32[4,4,3,2]{...})"})
    EXPECT_EQ(layouts(cpu::kWinograd4x4, rest), 0) << rest;
  EXPECT_EQ(layouts(cpu::kDepthwise, "float32[8,1,3,3]{...}) {group=4}"), 0);
  EXPECT_EQ(layouts(cpu::kFftConv, "float32[4,4,1,1]{...})"), 0);
}

TEST_F(Algorithms, PrepackedPanelsGiveBackTheirWeights) {
  for (int trial = 0; trial < 10; ++trial) {
    ir::Graph graph = parse_graph(convolution(any_channels(), any_window()));
    const ir::Node& node = *graph.first();
    const Tensor original = node.input(1)->constant()->tensor();
    node.output()->set_layout(ir::Layout::ChannelsLast);
    cpu::kImplicitGemm.make(node, {Workers()});
    EXPECT_EQ(
        difference({node.input(1)->constant()->prepacked_weights().begin()->second.unpack()}, {original}, 0),
        "");
  }
}

}  // namespace
}  // namespace graphopt::test
