#include "passes/fuse/fuse.h"

#include <gtest/gtest.h>

#include "base/format.h"
#include "ir/fused.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

/// Most graphs here start from an image with two channels, and may use these constants.
std::string on_image(std::string_view nodes) {
  return text(R"(
    input %x: float32[N,2,4,4]
    %w = float32[2,2,3,3]{{...}}
    %scale = float32[2]{{1.5,-2}}  %shift = float32[2]{{0.5,-1}}
    %mean = float32[2]{{0.25,-0.5}}  %variance = float32[2]{{0.5,2}}
    %per_channel = float32[2,1,1]{{-2,3}}
    {})",
              nodes);
}

constexpr std::string_view kFolded = "%y = Conv(%x, float32[2,2,3,3]{...}, float32[2]{...})";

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
                                             "Clip(_, float32[]{0}, float32[]{0.5})"};

/// An epilogue step as a node of its own.
std::string reading(std::string_view value, std::string_view step) {
  return std::string(step).replace(step.find('_'), 1, value);
}

TEST(QuickGeluFusion, FusesSilu) {
  expect_rewrite("QuickGeluFusion", "input %x: float32[N,4]  %s = Sigmoid(%x)  %y = Mul(%x, %s)",
                 "%y = QuickGelu(%x) {alpha=1}");
}

TEST(QuickGeluFusion, TakesAlphaFromTheFactor) {
  expect_rewrite("QuickGeluFusion",
                 "input %x: float32[8]  %m = Mul(%x, float32[]{1.702})  %s = Sigmoid(%m)  %y = Mul(%x, %s)",
                 "%y = QuickGelu(%x)");
  expect_rewrite(
      "QuickGeluFusion",
      "input %x: float64[N,4]  %m = Mul(%x, float64[1,1]{-0.5})  %s = Sigmoid(%m)  %y = Mul(%x, %s)",
      "%y = QuickGelu(%x) {alpha=-0.5}");
}

TEST(QuickGeluFusion, LeavesAScalingOfBothFactorsOutside) {
  expect_rewrite("QuickGeluFusion",
                 "input %x: float32[8]  %m = Mul(%x, float32[]{2})  %s = Sigmoid(%m)  %y = Mul(%m, %s)",
                 "%m = Mul(%x, float32[]{2})  %y = QuickGelu(%m) {alpha=1}");
}

TEST(QuickGeluFusion, LeavesAnotherGate) {
  for (const auto* gate :
       {"%s = Sigmoid(%z)", "%s = Tanh(%x)", "%m = Mul(%z, float32[]{2})  %s = Sigmoid(%m)",
        "%m = Add(%x, float32[]{2})  %s = Sigmoid(%m)"}) {
    expect_untouched("QuickGeluFusion",
                     text("input %x: float32[2]  input %z: float32[2]  {}  %y = Mul(%x, %s)", gate));
  }
}

TEST(QuickGeluFusion, LeavesAFactorThatAlphaCannotState) {
  const auto scaled_by = [](std::string_view factor) {
    return text(
        "input %x: float64[2]  input %a: float64[]  %m = Mul(%x, {})  %s = Sigmoid(%m)  %y = Mul(%x, %s)",
        factor);
  };
  expect_untouched("QuickGeluFusion", scaled_by("%a"), "not one constant");
  expect_untouched("QuickGeluFusion", scaled_by("float64[2]{1,2}"), "not one constant");
  expect_untouched("QuickGeluFusion", scaled_by("float64[1,1]{2}"), "raises the rank");
  expect_untouched("QuickGeluFusion", scaled_by("float64[]{1.702}"), "cannot hold");
}

TEST(ConvBNFusion, FoldsAfterAConvolution) {
  expect_rewrite("ConvBNFusion",
                 on_image("%c = Conv(%x, %w)  %y = BatchNormalization(%c, %scale, %shift, %mean, %variance)"),
                 kFolded);
  expect_rewrite(
      "ConvBNFusion", on_image(R"(
    %c = Conv(%x, float32[2,1,3,3]{...}, float32[2]{...}) {group=2, pads=[1,0,1,2], strides=[2,1]}
    %y = BatchNormalization(%c, %scale, %shift, %mean, %variance) {epsilon=0.5})"),
      "%y = Conv(%x, float32[2,1,3,3]{...}, float32[2]{...}) {group=2, pads=[1,0,1,2], strides=[2,1]}");
}

TEST(ConvBNFusion, ComputesTheWeightsAndTheBiasInTheirOwnType) {
  expect_rewrite("ConvBNFusion", R"(
    input %x: float64[1,1,5]
    %c = Conv(%x, float64[1,1,2]{1,-2}, float64[1]{5})
    %y = BatchNormalization(%c, float32[1]{6}, float32[1]{7}, float32[1]{1}, float32[1]{3}) {epsilon=1})",
                 "%y = Conv(%x, float64[1,1,2]{3,-6}, float64[1]{19})");
}

TEST(ConvBNFusion, FoldsBeforeAnUnpaddedConvolution) {
  expect_rewrite("ConvBNFusion",
                 on_image("%n = BatchNormalization(%x, %scale, %shift, %mean, %variance)  %y = Conv(%n, %w)"),
                 kFolded);
}

TEST(ConvBNFusion, LeavesSharedWeightsToTheirOtherReader) {
  expect_rewrite("ConvBNFusion", on_image(R"(
    %a = Conv(%x, %w)
    %b = Conv(%x, %w)
    %n = BatchNormalization(%b, %scale, %shift, %mean, %variance)
    %y = Sub(%a, %n))"),
                 on_image("%a = Conv(%x, float32[2,2,3,3]{...})  %n = Conv(%x, float32[2,2,3,3]{...}, "
                          "float32[2]{...})  %y = Sub(%a, %n)"));
}

TEST(ConvBNFusion, DoesNotCrossAnActivation) {
  for (const auto* head : {"%c = Conv(%x, %w)  %r = Relu(%c)", "%r = Conv(%x, %w) -> Relu(_)"}) {
    expect_untouched(
        "ConvBNFusion",
        on_image(text("{}  %y = BatchNormalization(%r, %scale, %shift, %mean, %variance)", head)));
  }
}

TEST(ConvBNFusion, LeavesOneBeforePadding) {
  for (const auto* padding :
       {"{pads=[0,0,0,1]}", R"({auto_pad="SAME_UPPER"})", R"({auto_pad="SAME_LOWER"})"}) {
    expect_untouched(
        "ConvBNFusion",
        on_image(text("%n = BatchNormalization(%x, %scale, %shift, %mean, %variance)  %y = Conv(%n, %w) {}",
                      padding)),
        "padding would be shifted");
  }
}

TEST(ConvBNFusion, LeavesWhatIsNotConstant) {
  expect_untouched("ConvBNFusion",
                   on_image("input %m: float32[2]  %c = Conv(%x, %w)  %y = BatchNormalization(%c, %scale, "
                            "%shift, %m, %variance)"),
                   "statistics are not constants");
  for (const auto* conv :
       {"input %k: float32[2,2,1,1]  %c = Conv(%x, %k)", "input %b: float32[2]  %c = Conv(%x, %w, %b)"}) {
    expect_untouched(
        "ConvBNFusion",
        on_image(text("{}  %y = BatchNormalization(%c, %scale, %shift, %mean, %variance)", conv)),
        "weights or the bias are not constants");
  }
}

TEST(ConvBNFusion, LeavesANegativeVariance) {
  expect_untouched(
      "ConvBNFusion",
      on_image("%c = Conv(%x, %w)  %y = BatchNormalization(%c, %scale, %shift, %mean, float32[2]{1,-1})"),
      "not be finite");
}

TEST(ConvMulFusion, FoldsAfterAConvolution) {
  for (const auto* factor : {"%per_channel", "float32[1,2,1,1]{-2,3}", "float32[]{-2}", "float32[1]{0.5}"}) {
    expect_rewrite("ConvMulFusion", on_image(text("%c = Conv(%x, %w, %shift)  %y = Mul(%c, {})", factor)),
                   kFolded);
  }
}

TEST(ConvMulFusion, AddsNoBiasOfZeros) {
  expect_rewrite("ConvMulFusion", R"(
    input %x: float32[1,1,2,2,2]
    %c = Conv(%x, float32[2,1,1,1,1]{1,2})
    %y = Mul(%c, float32[2,1,1,1]{3,-4}))",
                 "%y = Conv(%x, float32[2,1,1,1,1]{3,-8})");
}

TEST(ConvMulFusion, FoldsBeforeAPaddedConvolutionWithGroups) {
  expect_rewrite("ConvMulFusion", R"(
    input %x: float32[N,4,W]
    %m = Mul(%x, float32[4,1]{1,2,3,4})
    %y = Conv(%m, float32[4,2,1]{1,1,10,10,1,1,10,10}) {group=2, pads=[1,1]})",
                 "%y = Conv(%x, float32[4,2,1]{1,2,10,20,3,4,30,40}) {group=2, pads=[1,1]}");
}

TEST(ConvMulFusion, LeavesAFactorAlongAnotherAxis) {
  for (const auto* factor :
       {"float32[2]{1,2}", "float32[2,1]{1,2}", "float32[2,1,1,1]{1,2}", "float32[1,1,2,1,1]{1,2}"}) {
    expect_untouched("ConvMulFusion", on_image(text("%c = Conv(%x, %w)  %y = Mul(%c, {})", factor)),
                     "one value for each channel");
  }
}

TEST(ConvMulFusion, LeavesAFactorThatAddsChannels) {
  expect_untouched("ConvMulFusion",
                   on_image("%c = Conv(%x, float32[1,2,1,1]{...})  %y = Mul(%c, %per_channel)"),
                   "one value for each channel");
  expect_untouched(
      "ConvMulFusion",
      "input %x: float32[1,1,4]  %m = Mul(%x, float32[2,1]{1,2})  %y = Conv(%m, float32[1,2,1]{...})",
      "one value for each channel");
  expect_untouched(
      "ConvMulFusion",
      "input %x: float32[1,C,4]  %m = Mul(%x, float32[2,1]{1,2})  %y = Conv(%m, float32[1,2,1]{...})",
      "channels is not fixed");
}

TEST(ConvMulFusion, LeavesAFactorThatIsNotConstantOrNotAdjacent) {
  expect_untouched("ConvMulFusion",
                   on_image("input %f: float32[2,1,1]  %c = Conv(%x, %w)  %y = Mul(%c, %f)"));
  expect_untouched(
      "ConvMulFusion",
      on_image("%c = Conv(%x, %w)  %p = MaxPool(%c) {kernel_shape=[2,2]}  %y = Mul(%p, float32[]{-1})"));
}

TEST(ConvMulFusion, LeavesWeightsThatCannotHoldTheProduct) {
  expect_untouched("ConvMulFusion",
                   "input %x: float16[1,1,4]  %c = Conv(%x, float16[1,1,1]{3})  %y = Mul(%c, float16[]{0.1})",
                   "16-bit");
  expect_untouched(
      "ConvMulFusion",
      "input %x: float32[1,1,4]  %c = Conv(%x, float32[1,1,1]{1e20})  %y = Mul(%c, float32[]{1e20})",
      "not be finite");
}

TEST(ConvAddFusion, MakesOrChangesTheBias) {
  expect_rewrite("ConvAddFusion", on_image("%c = Conv(%x, %w) {pads=[1,1,1,1]}  %y = Add(%c, %per_channel)"),
                 "%y = Conv(%x, float32[2,2,3,3]{...}, float32[2]{-2,3}) {pads=[1,1,1,1]}");
  expect_rewrite(
      "ConvAddFusion",
      on_image("%c = Conv(%x, %w, %shift)  %a = Add(%c, %per_channel)  %y = Add(%a, float32[]{1})"),
      "%y = Conv(%x, float32[2,2,3,3]{...}, float32[2]{-0.5,3})");
}

TEST(ConvAddFusion, FoldsBeforeAnUnpaddedConvolution) {
  expect_rewrite(
      "ConvAddFusion", on_image(R"(
    %a = Add(%x, %per_channel)
    %y = Conv(%a, float32[4,1,2,2]{...}) {group=2, dilations=[2,1], auto_pad="VALID"})"),
      R"(%y = Conv(%x, float32[4,1,2,2]{...}, float32[4]{...}) {group=2, dilations=[2,1], auto_pad="VALID"})");
}

TEST(ConvAddFusion, LeavesNearMisses) {
  expect_untouched("ConvAddFusion",
                   on_image("%a = Add(%x, %per_channel)  %y = Conv(%a, %w) {pads=[1,1,1,1]}"),
                   "padding would be shifted");
  expect_untouched("ConvAddFusion", on_image("%c = Conv(%x, %w)  %y = Add(%c, %shift)"),
                   "one value for each channel");
  expect_untouched("ConvAddFusion", on_image("%c = Conv(%x, %w)  %y = Add(%c, float32[]{-inf})"),
                   "not be finite");
  expect_untouched("ConvAddFusion", on_image("%c = Conv(%x, %w)  %y = Sub(%per_channel, %c)"));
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

TEST(MatMulAddFusion, TakesAnyAddendThatFitsTheProduct) {
  for (const auto* dims : {"[]", "[N,1]", "[N,N]"}) {
    expect_rewrite(
        "MatMulAddFusion",
        text("input %x: int32[N,N]  input %b: int32{}  %m = MatMul(%x, %x)  %y = Add(%b, %m)", dims),
        "%y = MatMul(%x, %x) -> Add(%b, _)");
  }
}

TEST(MatMulAddFusion, LeavesAnAddThatMayWidenTheProduct) {
  for (const auto* dims : {"[N,4]", "[5,1]", "[M,1]", "[1,1,1]"}) {
    expect_untouched("MatMulAddFusion",
                     text("input %x: float32[N,3]  input %b: float32{}  %m = MatMul(%x, float32[3,1]{{...}}) "
                          " %y = Add(%m, %b)",
                          dims),
                     "may be wider than MatMul's result");
  }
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

/// Declines every epilogue that is longer than its limit.
class LimitedBackend final : public target::Backend {
 public:
  explicit LimitedBackend(size_t max_steps) : max_steps_(max_steps) {}

  bool runs_fused(const ir::Node& node) const override { return epilogue_of(node.op()).size() <= max_steps_; }
  std::optional<target::LayoutOffer> offer(const ir::Node& /*node*/, ir::Layout /*region*/) const override {
    return {};
  }
  double reorder_cost(const ir::Type& /*type*/, ir::Layout /*layout*/) const override { return 0; }
  target::KernelPtr lower(const ir::Node& /*node*/) const override { return nullptr; }

 private:
  size_t max_steps_;
};

PassUnderTest unfusing_for(const target::Backend& backend) {
  PassUnderTest pass(passes::unfuse_declined);
  pass.backend = &backend;
  return pass;
}

constexpr std::string_view kTwoSteps =
    "input %x: float32[3,3]  %y = MatMul(%x, %x) -> Sub(%x, _) -> Clip(_, none, float32[]{0})";

TEST(Unfuse, SplitsOffStepsUntilTheBackendAgrees) {
  expect_rewrite(unfusing_for(LimitedBackend(1)), kTwoSteps,
                 "%s = MatMul(%x, %x) -> Sub(%x, _)  %y = Clip(%s, none, float32[]{0})");
  expect_rewrite(unfusing_for(LimitedBackend(0)), kTwoSteps,
                 "%m = MatMul(%x, %x)  %s = Sub(%x, %m)  %y = Clip(%s, none, float32[]{0})");
}

TEST(Unfuse, LeavesWhatTheBackendRuns) { expect_untouched(unfusing_for(LimitedBackend(2)), kTwoSteps); }

}  // namespace
}  // namespace graphopt::test
