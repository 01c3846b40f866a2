#include <algorithm>

#include "backends/kernel_check.h"
#include "support/format.h"
#include "support/test_helpers.h"

namespace graphopt::test {
namespace {

class Winograd : public KernelTest {
 protected:
  /// Channels-last, and blocks of 8 or 16 or both, as the vectors' width allows.
  static void check_both(const std::string& source) {
    EXPECT_GE(check(cpu::kWinograd2x2, source), 2) << source;
    EXPECT_GE(check(cpu::kWinograd4x4, source), 2) << source;
  }
};

TEST_F(Winograd, OverRandomShapesPadsAndEpilogues) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 25; ++trial) {
      const Shape image{between(1, 3), one_of({1, 3, 8, 16, 21}), between(3, 11), between(3, 11)};
      const Shape pads = chance(2) ? Shape(4, 1) : list_of(4, 0, 3);
      const Shape result{image[0], one_of({1, 7, 16, 24, 70}), image[2] + pads[0] + pads[2] - 2,
                         image[3] + pads[1] + pads[3] - 2};
      check_both(text(
          "input %x: float32{} input %r: float32{} %y = Conv(%x, float32[{},{},3,3]{{...}}{}) {{pads={}}}{}",
          image, result, result[1], image[1], chance(3) ? "" : text(", float32[{}]{{...}}", result[1]), pads,
          one_of({"", " -> Sigmoid(_)", " -> Add(%r, _) -> Relu(_)",
                  " -> QuickGelu(_) {alpha=1} -> Add(_, %r)"})));
    }
  });
}

TEST_F(Winograd, OverManyBlocksOfTiles) {
  check_both("input %x: float32[2,4,45,41] %y = Conv(%x, float32[5,4,3,3]{...}) {pads=[1,1,1,1]}");
}

TEST_F(Winograd, KeepsItsPrecisionOverManyChannels) {
  check_both("input %x: float32[1,1024,6,6] %y = Conv(%x, float32[16,1024,3,3]{...})");
}

TEST_F(Winograd, MakesNoOfferForOtherConvolutions) {
  for (const char* conv :
       {"float32[4,4,3,3]{...}) {strides=[1,2]}", "float32[4,4,3,3]{...}) {dilations=[2,1]}",
        "float32[4,2,3,3]{...}) {group=2}", "float32[4,4,3,2]{...})", "%w)",
        "float32[4,4,3,3]{...}) -> Add(_, float32[4,1,1]{...})",
        "float32[4,4,3,3]{...}) {pads=[1,1,1,1]} -> Sub(%x, _)"}) {
    EXPECT_EQ(check(cpu::kWinograd4x4,
                    text("input %x: float32[1,4,8,8] input %w: float32[4,4,3,3] %y = Conv(%x, {}", conv)),
              0)
        << conv;
  }
}

/// The kernel of a 3x3 convolution on a square image.
std::string kernel_for(int channels, int side, const SessionOptions& options = {}, int stride = 1) {
  const ir::Graph graph = parse_graph(text(R"(
    input %x: float32[1,{0},{1},{1}]
    %y = Conv(%x, float32[{0},{0},3,3]{{...}}) {{pads=[1,1,1,1], strides=[{2},{2}]}}
    output %y)",
                                           channels, side, stride));
  const std::vector<StepReport> steps = compile(graph, options)->inspect().steps;
  return std::ranges::find(steps, "Conv", &StepReport::op)->kernel;
}

TEST_F(Winograd, IsChosenWhereItsWeightsAreUsedOftenEnough) {
  EXPECT_EQ(kernel_for(64, 56), "vector:winograd_4x4");
  EXPECT_EQ(kernel_for(128, 6), "vector:winograd_2x2");
  EXPECT_TRUE(kernel_for(128, 2).starts_with("onednn:"));
}

TEST_F(Winograd, CanBeForcedOrForbidden) {
  EXPECT_EQ(kernel_for(128, 2, {.forced_algorithm = "Winograd_4x4"}), "vector:winograd_4x4");
  EXPECT_EQ(kernel_for(64, 56, {.forbidden_algorithms = {"winograd_4x4"}}), "vector:winograd_2x2");
  EXPECT_TRUE(kernel_for(64, 56, {.forced_algorithm = "direct"}).starts_with("onednn:"));
  EXPECT_TRUE(kernel_for(16, 8, {.forced_algorithm = "winograd_2x2", .forbidden_algorithms = {"direct"}}, 2)
                  .starts_with("onednn:"));
}

TEST_F(Winograd, AWrongAlgorithmIsRefused) {
  EXPECT_THAT([] { kernel_for(4, 4, {.forced_algorithm = "winograd"}); },
              fails_with(ErrorCode::InvalidArgument, "there are direct, winograd_2x2"));
  const SessionOptions contradiction{.forced_algorithm = "direct", .forbidden_algorithms = {"direct"}};
  EXPECT_THAT([&] { kernel_for(4, 4, contradiction); },
              fails_with(ErrorCode::InvalidArgument, "both forced and forbidden"));
}

}  // namespace
}  // namespace graphopt::test
