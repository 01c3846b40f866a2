#include <algorithm>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "cpu/select/layouts.h"
#include "cpu/select/processor.h"
#include "ops/common/axes.h"

// The kernels that text and speech models add to those of vision models.

namespace graphopt::test {
namespace {

using SequenceKernel = KernelTest;

TEST_F(SequenceKernel, Functions) {
  on_each_instruction_set([] {
    for (const char* call : {"Abs(%x)", "Neg(%x)", "Erf(%x)", "Exp(%x)", "Reciprocal(%x)",
                             "Abs(%x) -> Sqrt(_)", "Pow(%x, float32[]{2})", "Pow(%x, int64[1]{3})"}) {
      for (const double scale : {1e-3, 1.0, 6.0, 88.0})
        EXPECT_EQ(check(text("input %x: float32[301] %y = {}", call), scale), 1);
    }
    EXPECT_EQ(check("input %x: float32[5] %y = Pow(%x, float32[]{4})"), 1);
  });
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(SequenceKernel, BatchedMatMul) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial) {
      const int64_t rows = one_of({1, 5, 61});
      const int64_t depth = one_of({1, 7, 32});
      const int64_t columns = between(1, 90);
      EXPECT_EQ(
          check(cpu::kBatchedMatMul,
                text("input %a: float32{} input %b: float32{} input %c: float32{} %y = MatMul(%a, %b) {}",
                     Shape{2, one_of({1, 3}), rows, depth}, Shape{3, depth, columns},
                     Shape{2, 3, rows, columns}, one_of({"", "-> Add(_, %c) -> Tanh(_)"}))),
          1);
    }
  });
  EXPECT_EQ(
      check(cpu::kBatchedMatMul, "input %a: float32[2,700] input %b: float32[700,500] %y = MatMul(%a, %b)"),
      1);
  EXPECT_EQ(
      check(cpu::kBatchedMatMul, "input %a: float32[100,1100] input %b: float32[1100,9] %y = MatMul(%a, %b)"),
      1);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(SequenceKernel, LayerNormalization) {
  on_each_instruction_set([&] {
    for (const int64_t length : {1, 7, 16, 37, 600}) {
      for (const std::string& parameters :
           {text("float32[{0}]{{...}}, float32[1,{0}]{{...}}", length),
            text("float32[2,1,{}]{{...}}", length), std::string("float32[9,1]{...}, float32[]{2}")}) {
        EXPECT_EQ(
            check(text("input %x: float32[2,9,{}] %y = LayerNormalization(%x, {})", length, parameters)), 1);
      }
    }
    EXPECT_EQ(check("input %x: float32[2,3,4] %y = LayerNormalization(%x, float32[3,4]{...}) {axis=1}"), 1);
    EXPECT_EQ(check("input %x: float32[2,3,4] %y = LayerNormalization(%x, float32[4]{...}) {axis=1}"), 1);
  });
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(SequenceKernel, Transposes) {
  for (int trial = 0; trial < 80; ++trial) {
    const Shape shape = list_of(between(2, 4), 1, chance(2) ? 3 : 19);
    Shape order = ops::first_integers(std::ssize(shape));
    for (int64_t i = between(1, 23); i > 0; --i) std::ranges::next_permutation(order);
    EXPECT_GE(check(text("input %x: float32{} %y = Transpose(%x) {{perm={}}}", shape, order)), 1);
  }
}

TEST_F(SequenceKernel, Gathers) {
  for (const char* index : {"int32", "int64"}) {
    for (const int axis : {0, 1, 2})
      EXPECT_EQ(check(text("input %t: float16[9,10,11] input %i: {}[2,3] %y = Gather(%t, %i) {{axis={}}}",
                           index, axis)),
                1);
  }
}

TEST_F(SequenceKernel, TypedLoops) {
  for (const char* type : {"float32", "int32", "int64"}) {
    for (const char* call :
         {"Equal(%a, %b)", "Less(%b, %a)", "LessOrEqual(%a, %b)", "Greater(%a, %b)", "GreaterOrEqual(%a, %b)",
          "Add(%a, %b)", "Sub(%b, %a)", "Mul(%a, %b)", "Min(%a, %b)", "Max(%a, %b)", "Where(%c, %a, %b)",
          "And(%c, %d)", "Or(%c, %d)", "Not(%c)"}) {
      EXPECT_GE(
          check(text(
              "input %a: {0}[70,1,130] input %b: {0}[3,1] input %c: bool[3,130] input %d: bool[3,1] %y = {1}",
              type, call)),
          1)
          << call;
    }
  }
  for (const char* from : {"float32", "float16", "bfloat16", "float64", "int8", "uint64", "bool"}) {
    for (const int to : {1, 2, 7, 9, 10, 16})
      EXPECT_EQ(check(text("input %x: {}[3,5] %y = Cast(%x) {{to={}}}", from, to), 300), 1);
  }
}

TEST_F(SequenceKernel, WhereChoosesAmongBools) {
  EXPECT_EQ(check("input %c: bool[3,17] input %a: bool[17] input %b: bool[3,1] %y = Where(%c, %a, %b)"), 1);
}

TEST_F(SequenceKernel, MinMax) {
  for (const char* call : {"ReduceMax(%x, int64[1]{0})", "ReduceMin(%x, int64[2]{1,2})", "ReduceMax(%x)",
                           "ArgMax(%x) {axis=2}", "ArgMin(%x) {axis=1}"})
    EXPECT_EQ(check(text("input %x: float32[37,21,35] %y = {}", call)), 1) << call;
  EXPECT_EQ(check("%y = ArgMax(float32[4]{1,2,2,1})"), 1);
  EXPECT_EQ(check("%y = IsNaN(float32[3]{1,nan,inf})"), 1);
}

TEST_F(SequenceKernel, Interleaving) {
  EXPECT_EQ(
      check("input %x: float32[2,192,3,4] %y = Interleave(%x) {factors=[2,3], crops=[1,0,0,2], group=2}"), 3);
  EXPECT_EQ(check("input %x: float32[1,12,2000] %y = Interleave(%x) {factors=[4], crops=[2,2]}"), 2);
}

TEST_F(SequenceKernel, LongSignalsAreConvolvedInBands) {
  // Channels-last, and blocks where one is a vector: NEON's are too short.
  const int layouts =
      cpu::processor().lanes == static_cast<size_t>(block_size(cpu::native_blocked_layout())) ? 2 : 1;
  for (const char* window : {"pads=[9,9], dilations=[3]", "pads=[0,40], strides=[2]", "pads=[3000,0]"})
    EXPECT_EQ(
        check(cpu::kImplicitGemm,
              text("input %x: float32[1,16,4000] %y = Conv(%x, float32[8,16,3]{{...}}) {{{}}}", window)),
        layouts);
}

TEST_F(SequenceKernel, RecurrentLayers) {
  for (const auto& [op, gates, extra] :
       {std::tuple("RNN", 1, ""), {"GRU", 3, ""}, {"GRU", 3, ", linear_before_reset=1"}, {"LSTM", 4, ""}}) {
    for (int trial = 0; trial < 12; ++trial) {
      const std::string direction = one_of({"forward", "reverse", "bidirectional"});
      const int64_t ways = direction == "bidirectional" ? 2 : 1;
      const int64_t batch = between(1, 3);
      const int64_t width = between(1, 20);
      const int64_t size = between(1, 20);
      const std::string states = chance(2) ? "" : gates == 4 ? ", none, %h, %c" : ", none, %h";
      EXPECT_EQ(check(text(R"(input %x: float32{0} input %h: float32{1} input %c: float32{1}
          {2} = {3}(%x, float32{4}{{...}}, float32{5}{{...}}, {6}{7}) {{direction="{8}"{9}}})",
                           Shape{between(1, 5), batch, width}, Shape{ways, batch, size},
                           chance(2)    ? "%y"
                           : gates == 4 ? "%y, %last, %cell"
                                        : "%y, %last",
                           op, Shape{ways, gates * size, width}, Shape{ways, gates * size, size},
                           chance(3) ? "none" : text("float32{}{{...}}", Shape{ways, 2 * gates * size}),
                           states, direction, extra)),
                1);
    }
  }
}

}  // namespace
}  // namespace graphopt::test
