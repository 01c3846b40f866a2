#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

// On Arm, oneDNN runs most convolutions and poolings on its reference code. Their results are still checked.
#if defined(__x86_64__)
constexpr bool kIsLibraryFast = true;
#else
constexpr bool kIsLibraryFast = false;
#endif

class OneDnnKernel : public KernelTest {
 protected:
  /// Adds the inputs that it reads to `inputs`.
  std::string random_epilogue(const Shape& result, const Shape& per_channel, std::string& inputs) {
    std::string epilogue;
    for (int64_t i = between(0, 3); i > 0; --i) {
      if (chance(2)) {
        inputs += text("input %e{}: float32{}\n", i, one_of({result, result, per_channel, Shape{}}));
        epilogue += text(" -> {}(_, %e{})", one_of({"Add", "Add", "Mul", "Sub", "Max"}), i);
      } else {
        epilogue += text(
            " -> {}", one_of({"Relu(_)", "LeakyRelu(_) {alpha=0.2}", "Sigmoid(_)", "QuickGelu(_) {alpha=1}",
                              "QuickGelu(_)", "Clip(_, float32[]{-0.5}, float32[]{0.7})",
                              "Clip(_, none, float32[]{0.2})", "Elu(_)", "Tanh(_)", "HardSwish(_)",
                              "HardSigmoid(_)", "Gelu(_)"}));
      }
    }
    return epilogue;
  }

  Shape random_image(int64_t channels, size_t spatial) {
    Shape shape = list_of(spatial, 7, spatial == 3 ? 8 : 12);
    shape.insert(shape.begin(), {between(1, 2), channels});
    return shape;
  }

  static Shape result_of(const std::string& source) {
    return parse_graph(source).first()->output()->type().shape();
  }
};

TEST_F(OneDnnKernel, ConvolutionOverRandomShapesAndEpilogues) {
  // Which odd shapes oneDNN has fast code for depends on the processor; all must be right.
  int fast = 0;
  constexpr int kTrials = 120;
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto spatial = one_of<size_t>({1, 2, 2, 2, 2, 3});
    const bool is_depthwise = chance(4);
    const int64_t group = is_depthwise ? one_of({5, 16, 24}) : one_of({1, 1, 1, 2});
    const int64_t depth = is_depthwise ? 1 : one_of({1, 3, 8, 16, 20});
    const int64_t filters = group * (is_depthwise ? one_of({1, 1, 2}) : one_of({1, 7, 16, 24}));
    Shape weights = chance(4) ? Shape(spatial, 1) : list_of(spatial, 1, spatial == 3 ? 2 : 4);
    weights.insert(weights.begin(), {filters, depth});

    std::string inputs =
        text("input %x: float32{}\ninput %w: float32{}\n", random_image(group * depth, spatial), weights);
    const std::string conv =
        text("%y = Conv(%x, {}{}) {{group={}, strides={}, dilations={}, {}}}",
             chance(5) ? "%w" : text("float32{}{{...}}", weights),
             chance(3) ? "" : text(", float32[{}]{{...}}", filters), group, list_of(spatial, 1, 2),
             list_of(spatial, 1, chance(4) ? 2 : 1),
             chance(4) ? one_of<std::string>({R"(auto_pad="SAME_UPPER")", R"(auto_pad="SAME_LOWER")"})
                       : text("pads={}", list_of(2 * spatial, 0, between(0, 2))));
    Shape per_channel(spatial + 1, 1);
    per_channel[0] = filters;
    const std::string epilogue = random_epilogue(result_of(inputs + conv), per_channel, inputs);
    fast += check(cpu::kOneDnnConv, text("{}{}{}", inputs, conv, epilogue));
  }
  EXPECT_GT(fast, (kIsLibraryFast ? 2 : 1) * kTrials);
}

TEST_F(OneDnnKernel, WidePaddingIsFastInEveryLayout) {
  const int fast = check(cpu::kOneDnnConv, R"(
    input %x: float32[1,16,4,40]
    %y = Conv(%x, float32[16,16,1,31]{...}) {pads=[0,15,0,15]} -> Relu(_) -> Add(_, %x))");
  EXPECT_GE(fast, kIsLibraryFast ? kAllLayouts : 0);
}

TEST_F(OneDnnKernel, UsualConvolutionsAreFastInEveryLayout) {
  for (const char* conv : {"float32[32,32,3,3]{...}) {pads=[1,1,1,1]}", "float32[32,32,1,1]{...})",
                           "float32[32,1,3,3]{...}) {group=32, pads=[1,1,1,1]}"}) {
    EXPECT_GE(check(cpu::kOneDnnConv,
                    text("input %x: float32[1,32,9,9] input %r: float32[1,32,9,9] %y = Conv(%x, {} -> Add(_, "
                         "%r) -> Relu(_)",
                         conv)),
              kIsLibraryFast ? kAllLayouts : 0);
  }
}

TEST_F(OneDnnKernel, MatMulBroadcastsItsBatches) {
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t depth = between(1, 40);
    auto a = one_of<Shape>({{}, {3}, {2, 1}, {2, 3}});
    auto b = one_of<Shape>({{}, {}, {3}, {2, 1}});
    a.insert(a.end(), {between(1, 20), depth});
    b.insert(b.end(), {depth, between(1, 70)});
    std::string inputs = text("input %a: float32{}\ninput %b: float32{}\n", a, b);
    const std::string product = text("%y = MatMul(%a, {})", chance(2) ? "%b" : text("float32{}{{...}}", b));
    const std::string epilogue =
        random_epilogue(result_of(inputs + product), b.size() == 2 ? Shape{b.back()} : Shape{}, inputs);
    EXPECT_EQ(check(cpu::kOneDnnMatMul, text("{}{}{}", inputs, product, epilogue)), 1);
  }
}

TEST_F(OneDnnKernel, GemmTransposesScalesAndAdds) {
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t rows = between(1, 20);
    const int64_t depth = between(1, 40);
    const int64_t columns = between(1, 70);
    const int64_t flip_a = between(0, 1);
    const int64_t flip_b = between(0, 1);
    const Shape b = flip_b != 0 ? Shape{columns, depth} : Shape{depth, columns};
    std::string inputs = text("input %a: float32{}\ninput %b: float32{}\ninput %c: float32{}\n",
                              flip_a != 0 ? Shape{depth, rows} : Shape{rows, depth}, b,
                              one_of<Shape>({{}, {columns}, {1, columns}, {rows, columns}}));
    const std::string gemm = text("%y = Gemm(%a, {}{}) {{transA={}, transB={}, alpha={}}}",
                                  chance(3) ? "%b" : text("float32{}{{...}}", b), chance(4) ? "" : ", %c",
                                  flip_a, flip_b, one_of({1.0, 0.5}));
    const std::string epilogue = random_epilogue({rows, columns}, {columns}, inputs);
    EXPECT_EQ(check(cpu::kOneDnnMatMul, text("{}{}{}", inputs, gemm, epilogue)), 1)
        << inputs << gemm << epilogue;
  }
}

TEST_F(OneDnnKernel, GemmAddsOneValueToEachRow) {
  const ir::Graph graph =
      parse_graph("input %a: float32[5,9] %y = Gemm(%a, float32[9,7]{...}, float32[5,1]{...}) output %y");
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(disagreement(*compile(graph, {}), graph, inputs), "");
}

TEST_F(OneDnnKernel, HugeStridesAreLeftToTheReference) {
  EXPECT_EQ(
      check("input %x: float32[1,16,5,5] %y = Conv(%x, float32[16,16,2,2]{...}) {strides=[2,2147483647]}"),
      0);
}

}  // namespace
}  // namespace graphopt::test
