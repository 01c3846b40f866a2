#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

using OwnKernel = KernelTest;

TEST_F(OwnKernel, ActivationsAtEveryTailLengthAndMagnitude) {
  on_each_instruction_set([] {
    for (const char* call :
         {"Relu(%x)", "LeakyRelu(%x) {alpha=0.3}", "Elu(%x) {alpha=2}", "Sigmoid(%x)", "Tanh(%x)",
          "QuickGelu(%x)", "QuickGelu(%x) {alpha=-1}", "HardSigmoid(%x)", "HardSwish(%x)", "Gelu(%x)",
          R"(Gelu(%x) {approximate="tanh"})", "Clip(%x, float32[]{-0.2}, float32[]{0.4})",
          "Clip(%x, float32[]{0.4}, float32[]{-0.2})", "Clip(%x)"}) {
      for (int length = 1; length <= 17; ++length)
        EXPECT_EQ(check(text("input %x: float32[{}] %y = {}", length, call)), 1);
      for (const double scale : {1e-3, 6.0, 200.0, 1e12})
        check(text("input %x: float32[300] %y = {}", call), scale);
    }
  });
}

TEST_F(OwnKernel, ArithmeticBroadcastsEitherOperand) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 80; ++trial) {
      const Shape result{between(1, 2), one_of({1, 5, 16, 32}), between(1, 5), between(1, 19)};
      const auto operand = [&] {
        Shape shape(result.begin() + (chance(3) ? between(1, 4) : 0), result.end());
        for (int64_t& size : shape) size = chance(3) ? 1 : size;
        return shape;
      };
      EXPECT_GE(check(text("input %a: float32{} input %b: float32{} %y = {}(%a, {})", operand(), operand(),
                           one_of({"Add", "Sub", "Mul", "Div", "Min", "Max"}),
                           chance(4) ? text("float32{}{{...}}", operand()) : "%b")),
                1);
    }
  });
}

TEST_F(OwnKernel, ElementwiseWorkIsSharedOutAcrossRowsAndTiles) {
  for (const char* operand : {"[1,32,29,31]", "[1,32,1,1]", "[32,1,1]", "[1,1,29,31]", "[]"}) {
    EXPECT_EQ(check(text("input %a: float32[1,32,29,31] input %b: float32{} %y = Sub(%b, %a)", operand)),
              kAllLayouts);
  }
}

TEST_F(OwnKernel, ElementwiseChains) {
  on_each_instruction_set([] {
    EXPECT_EQ(check(R"(input %a: float32[2,16,19,23] input %b: float32[2,16,1,1] input %c: float32[2,16,19,23]
      %y = Sub(%b, %a) -> Clip(_, float32[1]{-1}) -> Mul(_, float32[16,1,1]{...}) -> Sub(%c, _) -> Tanh(_))"),
              kAllLayouts);
    EXPECT_EQ(check("input %a: float32[5] %y = Relu(%a) -> Sin(_)"), 1);
  });
}

TEST_F(OwnKernel, LocalResponseNormalization) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 12; ++trial) {
      const int64_t channels = one_of({1, 5, 16, 160});
      EXPECT_GE(check(text("input %x: float32{} %y = LRN(%x) {{size={}, alpha=0.5, beta={}, bias=2}}",
                           Shape{between(1, 2), channels, between(1, 6), between(1, 13)}, between(1, 6),
                           one_of({0.75, 0.6})),
                      3),
                channels % 16 == 0 ? kAllLayouts : 2);
    }
  });
}

TEST_F(OwnKernel, ResizeInEveryLayout) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 20; ++trial) {
      const int64_t channels = one_of({1, 5, 16});
      EXPECT_EQ(check(text(
                    R"(input %x: float32[2,{0},{1},{2}] %y = Resize(%x, none, none, int64[4]{{2,{0},{3},{4}}})
                              {{mode="{5}", coordinate_transformation_mode="{6}", antialias={7}, exclude_outside={8}}})",
                    channels, between(1, 9), between(1, 19), between(1, 19), between(1, 39),
                    one_of({"linear", "cubic"}), one_of({"half_pixel", "align_corners", "asymmetric"}),
                    between(0, 1), between(0, 1))),
                kAllLayouts);
    }
    EXPECT_EQ(
        check(R"(input %x: float32[2,16,9] %y = Resize(%x, none, float32[3]{1,1,2.5}) {mode="linear"})"),
        kAllLayouts);
    EXPECT_EQ(check(R"(input %x: float32[2,16,9] %y = Resize(%x, none, float32[3]{1,2,1}) {mode="linear"})"),
              1);
  });
}

TEST_F(OwnKernel, TransposeReadsAndWritesEveryLayout) {
  Shape order{0, 1, 2, 3};
  do {
    EXPECT_EQ(check(text("input %x: float32[2,16,3,32] %y = Transpose(%x) {{perm={}}}", order)), kAllLayouts)
        << to_string(order);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(OwnKernel, BatchNormalization) {
  const auto source = [](const char* shape) {
    return text(
        "input %x: float32{} %c = float32[16]{{...}} %y = BatchNormalization(%x, %c, %c, %c, %c) "
        "{{epsilon=1.5}}",
        shape);
  };
  EXPECT_EQ(check(source("[2,16,30,31]")), kAllLayouts);
  EXPECT_EQ(check(source("[5,16]")), 1);
}

TEST_F(OwnKernel, SoftmaxAlongEveryAxis) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial) {
      const Shape shape{between(1, 2), one_of({1, 5, 16}), between(1, 6), between(1, 35)};
      EXPECT_GE(check(text("input %x: float32{} %y = Softmax(%x) {{axis={}}}", shape, between(-4, 3)),
                      one_of({1, 150})),
                2);
    }
    EXPECT_EQ(check("input %x: float32[2,48,19,21] %y = Softmax(%x) {axis=1}"), kAllLayouts);
    EXPECT_EQ(check("input %x: float32[7,5000] %y = Softmax(%x)"), 1);
    EXPECT_EQ(check("input %x: float32[300,101] %y = Softmax(%x) {axis=0}"), 1);
  });
}

TEST_F(OwnKernel, SoftmaxGivesMaskedElementsExactlyZero) {
  const auto program = compile(parse_graph("input %x: float32[3] %y = Softmax(%x) output %y"), {});
  on_each_instruction_set([&] {
    const Tensor result = program->run({{"x", Tensor::copy_of(std::vector{2.0F, -INFINITY, 2.0F}, {3})}})[0];
    EXPECT_EQ(read_elements<double>(result), (std::vector{0.5, 0.0, 0.5}));
  });
}

TEST_F(OwnKernel, PoolingOverRandomWindows) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial) {
      const bool is_max = chance(2);
      const bool is_usual = chance(2);
      const Shape image{between(1, 2), one_of({3, 16, 20}), between(9, 19), between(9, 23)};
      EXPECT_GE(check(text("input %x: float32{} %y = {}(%x) {{kernel_shape={}, strides={}, dilations={}, "
                           "pads={}, ceil_mode={}{}}}",
                           image, is_max ? "MaxPool" : "AveragePool",
                           is_usual ? Shape(2, one_of({3, 5})) : list_of(2, 2, 4),
                           list_of(2, 1, is_usual ? 2 : 3), list_of(2, 1, is_usual ? 1 : 2), list_of(4, 0, 1),
                           between(0, 1), is_max ? "" : text(", count_include_pad={}", between(0, 1)))),
                1);
    }
  });
}

TEST_F(OwnKernel, SumsAndMeans) {
  on_each_instruction_set([] {
    for (const char* shape : {"[2,32,1,1]", "[2,16,7,7]", "[1,48,31,23]"}) {
      EXPECT_EQ(check(text("input %x: float32{} %y = GlobalAveragePool(%x)", shape)), kAllLayouts);
      EXPECT_EQ(check(text("input %x: float32{} %y = ReduceSum(%x, int64[2]{{-1,2}}) {{keepdims=0}}", shape)),
                kAllLayouts);
      EXPECT_EQ(check(text("input %x: float32{} %y = ReduceMean(%x, int64[2]{{1,2}})", shape)), 1);
      EXPECT_EQ(check(text("input %x: float32{} %y = ReduceSum(%x)", shape)), 1);
    }
  });
}

TEST_F(OwnKernel, ALongMeanKeepsItsPrecision) {
  constexpr int64_t kLength = 1 << 22;
  const auto program =
      compile(parse_graph(text("input %x: float32[{}] %y = ReduceMean(%x) output %y", kLength)), {});
  const std::vector<float> tenths(kLength, 0.1F);
  EXPECT_NEAR(*program->run({{"x", Tensor::view(tenths, {kLength})}})[0].data<float>(), 0.1,
              0.1 * kLayerTolerance);
}

TEST_F(OwnKernel, ConcatAlongEveryAxis) {
  for (size_t axis = 0; axis < 4; ++axis) {
    const Shape a{2, 16, 23, 21};
    Shape b = a;
    b[axis] = 32;
    EXPECT_EQ(check(text("input %a: float32{} input %b: float32{} %y = Concat(%a, %b, %a) {{axis={}}}", a, b,
                         axis)),
              kAllLayouts);
  }
  EXPECT_EQ(check("input %a: float32[1,20,3,3] %y = Concat(%a, %a) {axis=1}"), 2);
  EXPECT_EQ(check("input %a: int16[3,5] input %b: int16[3,2] %y = Concat(%a, %b) {axis=-1}"), 1);
}

TEST_F(OwnKernel, DataMovementThatKeepsItsAxesRunsInAnyLayout) {
  for (const char* node :
       {"%y, %z = Split(%x, int64[2]{16,32}) {axis=1}", "%y, %z = Split(%x) {axis=3, num_outputs=2}",
        "%y = Resize(%x, none, float32[4]{1,1,2,2})", "%y = Resize(%x, none, none, int64[4]{2,48,7,30})",
        "%y = Slice(%x, int64[2]{16,-1}, int64[2]{48,0}, int64[2]{1,3}, int64[2]{1,-2})",
        "%y = Tile(%x, int64[4]{1,2,1,2})", "%y = Gather(%x, int64[3]{4,0,-1}) {axis=2}",
        "%y = Pad(%x, int64[8]{1,0,2,-1,0,0,0,3}, float32[]{1.5})", "%y = Pad(%x, int64[8]{0,0,1,0,0,0,1,0})",
        R"(%y = Pad(%x, int64[8]{0,0,2,1,0,0,0,3}) {mode="reflect"})"}) {
    EXPECT_EQ(check(text("input %x: float32[2,48,17,19] {}", node)), kAllLayouts) << node;
  }
  EXPECT_EQ(check("input %x: float32[2,48,5,5] %y = Slice(%x, int64[1]{3}, int64[1]{19}, int64[1]{1})"), 2);
}

TEST_F(OwnKernel, OtherDataMovementRunsPlain) {
  for (const char* type : {"float16", "uint8", "int64"}) {
    for (const char* node :
         {"Transpose(%x)", "Transpose(%x) {perm=[0,2,1,3]}", "Gather(%x, int64[]{2}) {axis=1}",
          "Gather(%x, int32[2,2]{1,0,0,2}) {axis=3}", "Expand(%x, int64[5]{2,3,16,1,1})"}) {
      EXPECT_EQ(check(text("input %x: {}[1,16,9,35] %y = {}", type, node)), 1) << node;
    }
  }
}

}  // namespace
}  // namespace graphopt::test
