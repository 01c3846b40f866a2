#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

std::string layer_norm(std::string_view first_axes, std::string_view second_axes, std::string_view square,
                       std::string_view rest = "%y = Div(%c, %d)") {
  return text(
      R"(input %x: float32[N,4,4]  %m = ReduceMean(%x, int64{})  %c = Sub(%x, %m)  %s = {}  %v = ReduceMean(%s, int64{})
      %e = Add(%v, float32[]{{0.25}})  %d = Sqrt(%e)  {})",
      first_axes, square, second_axes, rest);
}

TEST(LayerNormFusion, TakesScaleAndBiasWhereThereAreAny) {
  expect_rewrite("LayerNormFusion", layer_norm("[2]{1,2}", "[2]{-1,-2}", "Mul(%c, %c)"),
                 "%y = LayerNormalization(%x, float32[]{1}) {axis=1, epsilon=0.25}");
  expect_rewrite(
      "LayerNormFusion",
      layer_norm("[1]{-1}", "[1]{2}", "Pow(%c, float32[]{2})",
                 "%n = Div(%c, %d)  %g = Mul(%n, float32[4]{1,2,3,4})  %y = Add(%g, float32[4]{5,6,7,8})"),
      "%y = LayerNormalization(%x, float32[4]{1,2,3,4}, float32[4]{5,6,7,8}) {axis=2, epsilon=0.25}");
}

TEST(LayerNormFusion, NearMisses) {
  expect_untouched("LayerNormFusion", layer_norm("[1]{1}", "[1]{1}", "Mul(%c, %c)"));
  expect_untouched("LayerNormFusion", layer_norm("[1]{2}", "[2]{1,2}", "Mul(%c, %c)"));
  expect_untouched("LayerNormFusion", layer_norm("[1]{2}", "[1]{2}", "Pow(%c, float32[]{4})"));
  expect_untouched(
      "LayerNormFusion",
      "input %x: float32[4]  %n = LayerNormalization(%x, float32[]{1})  %y = Mul(%n, float32[2,4]{...})",
      "widen");
  expect_untouched("LayerNormFusion",
                   "input %x: float32[4]  %n = LayerNormalization(%x, float32[]{1}, float32[]{1})  %y = "
                   "Mul(%n, float32[4]{...})");
}

TEST(LayerNormFusion, NeedsOneSetOfAxes) {
  expect_untouched("LayerNormFusion", R"(
    input %x: float32[N,4]  %m = ReduceMean(%x)  %c = Sub(%x, %m)  %q = Mul(%c, %c)
    %v = ReduceMean(%q, int64[1]{1})  %e = Add(%v, float32[]{1})  %r = Sqrt(%e)  %y = Div(%c, %r))",
                   "different axes");
}

TEST(SimplifiedLayerNormFusion, TakesItsScale) {
  expect_rewrite("SimplifiedLayerNormFusion", R"(
    input %x: float32[N,4]  %q = Mul(%x, %x)  %v = ReduceMean(%q, int64[1]{-1})
    %e = Add(%v, float32[]{0.25})  %r = Sqrt(%e)  %n = Div(%x, %r)  %y = Mul(%n, float32[4]{...}))",
                 "%y = RMSNormalization(%x, float32[4]{...}) {axis=1, epsilon=0.25}");
  expect_untouched("SimplifiedLayerNormFusion", R"(
    input %x: float32[N,4]  %q = Pow(%x, float32[]{4})  %v = ReduceMean(%q, int64[1]{-1})
    %e = Add(%v, float32[]{0.25})  %r = Sqrt(%e)  %n = Div(%x, %r)  %y = Mul(%n, float32[4]{...}))");
  expect_untouched("SimplifiedLayerNormFusion", R"(
    input %x: float32[N,4]  %q = Mul(%x, %x)  %v = ReduceMean(%q, int64[1]{0})
    %e = Add(%v, float32[]{0.25})  %r = Sqrt(%e)  %n = Div(%x, %r)  %y = Mul(%n, float32[4]{...}))");
  expect_untouched("SimplifiedLayerNormFusion", R"(
    input %x: float32[N,4]  %q = Mul(%x, %x)  %v = ReduceMean(%q, int64[1]{-1})
    %e = Add(%v, float32[4]{1,1,1,1})  %r = Sqrt(%e)  %n = Div(%x, %r)  %y = Mul(%n, float32[4]{...}))",
                   "epsilon");
  expect_untouched("SimplifiedLayerNormFusion", R"(
    input %x: float32[N,4]  %n = RMSNormalization(%x, float32[]{1})  %y = Mul(%n, float32[2,1,1]{...}))",
                   "may widen");
}

}  // namespace
}  // namespace graphopt::test
