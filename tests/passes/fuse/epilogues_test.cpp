#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/fuse/graphs.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

constexpr std::string_view kActivations[] = {"Relu(_)",
                                             "LeakyRelu(_) {alpha=0.3}",
                                             "Elu(_) {alpha=2}",
                                             "Sigmoid(_)",
                                             "Tanh(_)",
                                             "HardSigmoid(_) {beta=0.4}",
                                             "HardSwish(_)",
                                             "QuickGelu(_) {alpha=1}",
                                             "Gelu(_)",
                                             "Clip(_, none, float32[]{0.5})",
                                             "Clip(_, float32[]{0}, float32[]{0.5})",
                                             "Mish(_)",
                                             "Selu(_)",
                                             "Sin(_)"};

/// An epilogue step as a node of its own.
std::string reading(std::string_view value, std::string_view step) {
  return std::string(step).replace(step.find('_'), 1, value);
}

TEST(ConvActivationFusion, TakesEveryActivation) {
  for (const std::string_view step : kActivations) {
    expect_rewrite("ConvActivationFusion", on_image("%c = Conv(%x, %w)  %y = " + reading("%c", step)),
                   text("%y = Conv(%x, float32[2,2,3,3]{{...}}) -> {}", step));
  }
}

TEST(ConvActivationFusion, TakesOneActivationOnly) {
  expect_rewrite("ConvActivationFusion", on_image("%c = Conv(%x, %w, %shift)  %r = Relu(%c)  %y = Tanh(%r)"),
                 "%r = Conv(%x, float32[2,2,3,3]{...}, float32[2]{...}) -> Relu(_)  %y = Tanh(%r)");
}

TEST(ConvActivationFusion, LeavesNearMisses) {
  expect_untouched("ConvActivationFusion", on_image("%c = Conv(%x, %w)  %s = Sigmoid(%c)  %y = Mul(%c, %s)"),
                   "another reader");
  expect_untouched("ConvActivationFusion", on_image("%c = Conv(%x, %w)  %y = Softmax(%c)"));
  expect_untouched("ConvActivationFusion", on_image("%m = MatMul(%x, %x)  %y = Relu(%m)"));
  expect_untouched("ConvActivationFusion", "input %x: float32[1,1,1]  %c = Conv(%x, %x)  %y = Clip(%x, %c)");
}

TEST(ConvAddActivationFusion, TakesAResidualAndTheActivationAfterIt) {
  expect_rewrite("ConvAddActivationFusion",
                 on_image("%c = Conv(%x, %w) {pads=[1,1,1,1]}  %a = Add(%c, %x)  %y = Relu(%a)"),
                 "%y = Conv(%x, float32[2,2,3,3]{...}) {pads=[1,1,1,1]} -> Add(_, %x) -> Relu(_)");
}

TEST(ConvAddActivationFusion, KeepsAnActivationBeforeTheResidual) {
  expect_rewrite("ConvAddActivationFusion",
                 on_image("%c = Conv(%x, %w) {pads=[1,1,1,1]} -> Relu(_)  %y = Add(%x, %c)"),
                 "%y = Conv(%x, float32[2,2,3,3]{...}) {pads=[1,1,1,1]} -> Relu(_) -> Add(%x, _)");
}

TEST(ConvAddActivationFusion, TakesAResidualThatIsComputedLaterAndReadAgain) {
  expect_rewrite("ConvAddActivationFusion", on_image(R"(
    %c = Conv(%x, float32[1,2,1,1]{...})
    %left, %right = Split(%x) {axis=1, num_outputs=2}
    %a = Add(%c, %right)
    %y = Concat(%left, %right, %a) {axis=1})"),
                 R"(
    %left, %right = Split(%x) {axis=1, num_outputs=2}
    %a = Conv(%x, float32[1,2,1,1]{...}) -> Add(_, %right)
    %y = Concat(%left, %right, %a) {axis=1})");
}

TEST(ConvAddActivationFusion, TakesTheConvolutionThatHasNoOtherReader) {
  expect_rewrite("ConvAddActivationFusion",
                 on_image("%a = Conv(%x, %w)  %b = Conv(%x, %w, %shift)  %s = Add(%a, %b)  %y = Mul(%s, %a)"),
                 "%w = float32[2,2,3,3]{...}  %a = Conv(%x, %w)  %s = Conv(%x, %w, float32[2]{...}) -> "
                 "Add(%a, _)  %y = Mul(%s, %a)");
}

TEST(ConvAddActivationFusion, LeavesAResidualOfAnotherShape) {
  const auto adding = [](std::string_view dims) {
    return on_image(text("input %r: float32{}  %c = Conv(%x, %w)  %y = Add(%c, %r)", dims));
  };
  expect_untouched("ConvAddActivationFusion", adding("[N,2,1,1]"), "is broadcast");
  expect_untouched("ConvAddActivationFusion", adding("[2,2,2]"), "is broadcast");
  expect_untouched("ConvAddActivationFusion", adding("[M,2,2,2]"), "may be wider");
  expect_untouched("ConvAddActivationFusion", adding("[1,N,2,2,2]"), "may be wider");
  expect_untouched("ConvAddActivationFusion", adding("[*]"), "may be wider");
}

TEST(ConvAddActivationFusion, LeavesNearMisses) {
  expect_untouched("ConvAddActivationFusion", on_image("%c = Conv(%x, %w)  %y = Add(%c, %c)"), "read twice");
  expect_untouched("ConvAddActivationFusion",
                   on_image("%c = Conv(%x, %w) {pads=[1,1,1,1]} -> Add(_, %x)  %y = Add(%c, %x)"));
  expect_untouched("ConvAddActivationFusion", on_image("%c = Conv(%x, %w)  %y = Relu(%c)"));
}

TEST(MatMulAddFusion, TakesABiasAtAnyRank) {
  for (const auto* dims : {"[3]", "[N,3]", "[N,T,3]", "[2,N,1,3]"}) {
    expect_rewrite(
        "MatMulAddFusion",
        text("input %x: float32{}  %m = MatMul(%x, float32[3,4]{{...}})  %y = Add(%m, float32[4]{{...}})",
             dims),
        "%y = MatMul(%x, float32[3,4]{...}) -> Add(_, float32[4]{...})");
  }
}

TEST(MatMulAddFusion, TakesAnyTermThatFitsTheResult) {
  for (const auto* dims : {"[]", "[N,1]", "[N,N]"}) {
    expect_rewrite(
        "MatMulAddFusion",
        text("input %x: int32[N,N]  input %b: int32{}  %m = MatMul(%x, %x)  %y = Add(%b, %m)", dims),
        "%y = MatMul(%x, %x) -> Add(%b, _)");
  }
}

TEST(MatMulAddFusion, LeavesAnAddThatMayWidenTheResult) {
  for (const auto* dims : {"[N,4]", "[5,1]", "[M,1]", "[1,1,1]"}) {
    expect_untouched("MatMulAddFusion",
                     text("input %x: float32[N,3]  input %b: float32{}  %m = MatMul(%x, float32[3,1]{{...}}) "
                          " %y = Add(%m, %b)",
                          dims),
                     "may be wider than MatMul's result");
  }
}

TEST(MatMulAddFusion, LeavesASumWithItself) {
  expect_untouched("MatMulAddFusion",
                   "input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)  %y = Add(%p, %p)",
                   "read twice");
}

TEST(GemmSumFusion, AddsBesideAlphaBetaAndC) {
  expect_rewrite(
      "GemmSumFusion", R"(
    input %x: float32[N,3]  input %r: float32[N,4]
    %g = Gemm(%x, float32[4,3]{...}, float32[4]{...}) {alpha=2, beta=0.5, transB=1}
    %y = Add(%g, %r))",
      "%y = Gemm(%x, float32[4,3]{...}, float32[4]{...}) {alpha=2, beta=0.5, transB=1} -> Add(_, %r)");
}

TEST(GemmSumFusion, TakesAMatMulWithABias) {
  expect_rewrite("GemmSumFusion", R"(
    input %x: float32[N,T,3]
    %m = MatMul(%x, float32[3,3]{...}) -> Add(_, float32[3]{...}) -> Relu(_)
    %y = Add(%m, %x))",
                 "%y = MatMul(%x, float32[3,3]{...}) -> Add(_, float32[3]{...}) -> Relu(_) -> Add(_, %x)");
}

TEST(GemmSumFusion, LeavesNearMisses) {
  expect_untouched("GemmSumFusion",
                   "input %x: float32[2,2]  %g = Gemm(%x, %x)  %y = Add(%g, float32[3,2,2]{...})",
                   "may be wider than Gemm's result");
  expect_untouched("GemmSumFusion", "input %x: float32[2,2]  %m = MatMul(%x, %x)  %y = Add(%m, %x)");
  expect_untouched("GemmSumFusion",
                   "input %x: float32[2,2]  %g = Gemm(%x, %x) -> Add(_, %x) -> Add(_, %x)  %y = Add(%g, %x)");
}

TEST(GemmActivationFusion, TakesEveryActivation) {
  for (const auto* head : {"Gemm(%x, float32[4,3]{...}) {transB=1}",
                           "MatMul(%x, float32[3,4]{...}) -> Add(_, float32[4]{...})"}) {
    for (const std::string_view step : kActivations) {
      expect_rewrite("GemmActivationFusion",
                     text("input %x: float32[5,3]  %g = {}  %y = {}", head, reading("%g", step)),
                     text("%y = {} -> {}", head, step));
    }
  }
}

TEST(GemmActivationFusion, LeavesNearMisses) {
  expect_untouched("GemmActivationFusion",
                   "input %x: float32[2,2]  %g = Gemm(%x, %x)  %r = Relu(%g)  %y = Sub(%r, %g)",
                   "another reader");
  expect_untouched("GemmActivationFusion",
                   "input %x: float32[2,2]  %g = Gemm(%x, %x) -> Relu(_)  %y = Tanh(%g)");
  expect_untouched("GemmActivationFusion", "input %x: float32[2,2]  %m = MatMul(%x, %x)  %y = Relu(%m)");
}

TEST(MatMulActivationFusion, AppendsOneActivation) {
  expect_rewrite("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b) -> Mul(_, float32[]{2})
    %y = Relu(%p))",
                 "%y = MatMul(%x, %b) -> Mul(_, float32[]{2}) -> Relu(_)");
  expect_rewrite("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)
    %y = PRelu(%p, float32[3]{...}))",
                 "%y = MatMul(%x, %b) -> PRelu(_, float32[3]{...})");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b) -> Tanh(_)  %y = Relu(%p))");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b) -> Add(_, float32[3]{...})
    %y = Relu(%p))");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)
    %y = PRelu(%p, float32[2,1,1]{...}))",
                   "may widen");
  expect_untouched("MatMulActivationFusion", R"(
    input %x: float32[N,4]  input %b: float32[4,3]  %p = MatMul(%x, %b)  %y = PRelu(%p, %p))",
                   "read twice");
}

}  // namespace
}  // namespace graphopt::test
