#include <gtest/gtest.h>

#include "base/format.h"
#include "cpu/backend.h"
#include "passes/combine/combine.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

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

TEST(SiblingFusion, LeavesASplitThatTheBackendCannotWriteInPlace) {
  const auto backend = cpu::make_backend({.threads = 1});
  PassUnderTest pass(passes::fuse_gemm_split);
  pass.backend = backend.get();
  const auto split_along = [](int axis) {
    return text(
        "input %x: float32[8,4]  %p = MatMul(%x, float32[4,8]{{...}})  "
        "%y, %z = Split(%p, int64[2]{{3,5}}) {{axis={}}}  output %y  output %z",
        axis);
  };
  expect_rewrite(
      pass, split_along(1),
      "%y, %z = MatMul(%x, float32[4,8]{...}) -> Split(_, int64[2]{3,5}) {axis=1}  output %y  output %z");
  expect_untouched(pass, split_along(0), "copies the parts out");
}

}  // namespace
}  // namespace graphopt::test
