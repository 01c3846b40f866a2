#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

std::string padded(std::string_view reader, std::string_view pad = "Pad(%x, int64[8]{0,0,1,0,0,0,2,1})") {
  return text("input %x: float32[N,2,5,6] %w = float32[2,2,3,3]{{...}} %p = {} %y = {}", pad, reader);
}

TEST(PadFusion, AddsToAConvolutionsPads) {
  const auto conv = [](const char* pads) {
    return text("%y = Conv(%x, float32[2,2,3,3]{{...}}) {{pads={}}}", pads);
  };
  expect_rewrite("PadFusion", padded("Conv(%p, %w) {pads=[1,1,0,0]}"), conv("[2,1,2,1]"));
  expect_rewrite("PadFusion", padded(R"(Conv(%p, %w) {auto_pad="VALID"})"), conv("[1,0,2,1]"));
  expect_rewrite("PadFusion", padded("Conv(%p, %w)", "Pad(%x, int64[2]{3,4}, float32[]{0}, int64[1]{-1})"),
                 conv("[0,3,0,4]"));
}

TEST(PadFusion, CountsTowardsAnAverage) {
  expect_rewrite("PadFusion", padded("AveragePool(%p) {kernel_shape=[3,3]}"),
                 "%y = AveragePool(%x) {kernel_shape=[3,3], pads=[1,0,2,1], count_include_pad=1}");
  expect_untouched("PadFusion", padded("AveragePool(%p) {kernel_shape=[3,3], pads=[0,1,0,0]}"), "divisor");
}

TEST(PadFusion, GoesIntoMaxPoolOnlyAsMinusInfinity) {
  expect_rewrite(
      "PadFusion",
      padded("MaxPool(%p) {kernel_shape=[3,3]}", "Pad(%x, int64[8]{0,0,1,0,0,0,2,1}, float32[]{-inf})"),
      "%y = MaxPool(%x) {kernel_shape=[3,3], pads=[1,0,2,1]}");
  expect_untouched("PadFusion", padded("MaxPool(%p) {kernel_shape=[3,3]}"), "is not what MaxPool pads with");
}

TEST(PadFusion, LeavesNearMisses) {
  for (const auto& [pad, reason] :
       {std::pair{R"(Pad(%x, int64[8]{0,0,1,1,0,0,1,1}) {mode="reflect"})", "own elements"},
        {"Pad(%x, int64[8]{0,0,1,1,0,0,1,1}, float32[]{1})", "is not what Conv pads with"},
        {"Pad(%x, int64[8]{0,0,-1,1,0,0,1,1})", "crops"},
        {"Pad(%x, int64[8]{1,0,1,1,0,0,1,1})", "the batch"}}) {
    expect_untouched("PadFusion", padded("Conv(%p, %w)", pad), reason);
  }
  expect_untouched("PadFusion",
                   "input %v: float32[] " + padded("Conv(%p, %w)", "Pad(%x, int64[8]{0,0,1,1,0,0,1,1}, %v)"),
                   "not constants");
  expect_untouched("PadFusion", padded(R"(Conv(%p, %w) {auto_pad="SAME_UPPER"})"), "automatic padding");
  expect_untouched("PadFusion", padded("AveragePool(%p) {kernel_shape=[3,3], strides=[2,2], ceil_mode=1}"),
                   "ceil_mode");
  expect_untouched("PadFusion", padded("AveragePool(%p) {kernel_shape=[2,2]}"), "wholly in the padding");
}

std::string convolutions(std::string_view second) {
  return text(
      "input %x: float32[N,4,3,3] %a = Conv(%x, float32[16,4,1,1]{{...}}, float32[16]{{...}}) -> Relu(_) %b "
      "= {} output %a output %b",
      second);
}

TEST(SiblingFusion, JoinsConvolutionsAlongTheirFilters) {
  expect_rewrite("SiblingFusion",
                 convolutions("Conv(%x, float32[32,4,1,1]{...}, float32[32]{...}) -> Relu(_)"), R"(
    %both = Conv(%x, float32[48,4,1,1]{...}, float32[48]{...}) -> Relu(_)
    %a, %b = Split(%both, int64[2]{16,32}) {axis=1}
    output %a output %b)");
}

TEST(SiblingFusion, JoinsProjectionsWithTheirBiases) {
  expect_rewrite("SiblingFusion", R"(
    input %x: float32[N,T,5]
    %q = MatMul(%x, float32[5,3]{...}) -> Add(float32[3]{...}, _)
    %k = MatMul(%x, float32[5,3]{...}) -> Add(float32[3]{...}, _)
    %v = MatMul(%x, float32[5,4]{...}) -> Add(float32[4]{...}, _)
    output %q output %k output %v)",
                 R"(
    %all = MatMul(%x, float32[5,10]{...}) -> Add(float32[10]{...}, _)
    %q, %k, %v = Split(%all, int64[3]{3,3,4}) {axis=-1}
    output %q output %k output %v)");
  expect_rewrite("SiblingFusion", R"(
    input %x: float32[N,5]
    %a = Gemm(%x, float32[2,5]{...}, float32[1,2]{...}) {transB=1}
    %b = Gemm(%x, float32[7,5]{...}, float32[1,7]{...}) {transB=1}
    output %a output %b)",
                 R"(
    %both = Gemm(%x, float32[9,5]{...}, float32[1,9]{...}) {transB=1}
    %a, %b = Split(%both, int64[2]{2,7}) {axis=-1}
    output %a output %b)");
}

TEST(SiblingFusion, LeavesThoseThatDifferInMoreThanTheirWeights) {
  for (const char* second :
       {"Conv(%x, float32[16,4,1,1]{...}, float32[16]{...})", "Conv(%x, float32[16,4,1,1]{...}) -> Relu(_)",
        "Conv(%x, float32[16,4,3,3]{...}, float32[16]{...}) -> Relu(_)",
        "Conv(%x, float32[16,4,1,1]{...}, float32[16]{...}) {strides=[2,2]} -> Relu(_)"}) {
    expect_untouched("SiblingFusion", convolutions(second));
  }
  expect_untouched("SiblingFusion",
                   convolutions("Conv(%x, float32[24,4,1,1]{...}, float32[24]{...}) -> Relu(_)"),
                   "no multiple of 16");
  const auto twins = [](const char* first, const char* second) {
    return text("input %x: float32[1,4,3,3] input %w: float32[3,3] %a = {} %b = {} output %a output %b",
                first, second);
  };
  const char* grouped = "Conv(%x, float32[16,2,1,1]{...}) {group=2}";
  expect_untouched("SiblingFusion", twins(grouped, grouped));
  expect_untouched("SiblingFusion", twins("MatMul(%x, %w)", "MatMul(%x, float32[3,3]{...})"));
  expect_untouched("SiblingFusion", twins("MatMul(%x, float32[3,3]{...}) -> Add(_, float32[]{1})",
                                          "MatMul(%x, float32[3,3]{...}) -> Add(_, float32[]{2})"));
  const char* by_row = "MatMul(%x, float32[3,2]{...}) -> Add(_, float32[3,1]{...})";
  expect_untouched("SiblingFusion", twins(by_row, by_row));
}

TEST(ElementwiseFusion, ChainsOpsOnEitherSide) {
  expect_rewrite("ElementwiseFusion", R"(
    input %x: float32[N,4] input %z: float32[4]
    %a = Div(%x, float32[]{3})
    %b = Sub(%z, %a)
    %c = Tanh(%b)
    %y = Sub(%c, %x))",
                 "%y = Div(%x, float32[]{3}) -> Sub(%z, _) -> Tanh(_) -> Sub(_, %x)");
}

TEST(ElementwiseFusion, LeavesNearMisses) {
  const auto graph = [](const char* nodes) {
    return text("input %x: float32[2,4] input %z: float32[4] {}", nodes);
  };
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%z) %y = Add(%a, %x)"), "may be broadcast");
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%x) %y = Mul(%a, %a)"), "read twice");
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%x) %y = Relu(%a) output %y output %a"),
                   "is an output");
  expect_untouched("ElementwiseFusion", graph("%a = Tanh(%x) %y = Less(%a, %z)"));
  expect_untouched("ElementwiseFusion", graph("%a = Softmax(%x) %y = Tanh(%a)"));
}

}  // namespace
}  // namespace graphopt::test
