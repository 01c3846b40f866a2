#include <gtest/gtest.h>

#include "base/format.h"
#include "common/graphs.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

std::string gelu(std::string_view product, std::string_view root = "1.4142135",
                 std::string_view argument = "%x") {
  return text(
      R"(input %x: float32[N,4] input %z: float32[N,4]  %d = Div({}, float32[]{{{}}})  %e = Erf(%d)  %g = Add(%e, float32[]{{1}})
      %half = float32[]{{0.5}}  {})",
      argument, root, product);
}

TEST(GeluFusion, TakesTheFactorsInAnyOrder) {
  for (const char* product :
       {"%m = Mul(%x, %g)  %y = Mul(%m, %half)", "%m = Mul(%x, %half)  %y = Mul(%m, %g)",
        "%m = Mul(%g, %half)  %y = Mul(%m, %x)"})
    expect_rewrite("GeluFusion", gelu(product), "%y = Gelu(%x)");
}

TEST(GeluFusion, NearMisses) {
  const std::string product = "%m = Mul(%x, %g)  %y = Mul(%m, %half)";
  expect_untouched("GeluFusion", gelu(product, "1.414"));
  expect_untouched("GeluFusion", gelu(product, "1.4142135", "%z"));
  expect_untouched("GeluFusion", gelu("%m = Mul(%x, %g)  %y = Mul(%m, float32[1,1,1]{0.5})"));
  expect_untouched("FastGeluFusion", gelu(product));
}

TEST(GeluFusion, MultipliesOut) {
  expect_rewrite("GeluFusion", R"(
    input %x: float32[N,4]  %a = Mul(%x, float32[]{0.70710678})  %e = Erf(%a)
    %h = Div(%e, float32[]{2})  %s = Add(%h, float32[]{0.5})  %y = Mul(%s, %x))",
                 "%y = Gelu(%x)");
  expect_untouched("GeluFusion", R"(
    input %x: float32[N,4]  %a = Mul(%x, float32[]{0.7})  %e = Erf(%a)  %h = Div(%e, float32[]{2})
    %s = Add(%h, float32[]{0.5})  %y = Mul(%s, %x))",
                   "not GELU's");
  expect_untouched("GeluFusion", R"(
    input %x: float64[N,4]  %a = Mul(%x, float64[]{0.70710678})  %e = Erf(%a)
    %h = Div(%e, float64[]{2})  %s = Add(%h, float64[]{0.5})  %y = Mul(%s, %x))",
                   "in float64");
}

TEST(FastGeluFusion, NeedsTheCube) {
  const auto source = [](int power) {
    return text(
        R"(input %x: float32[N,4]  %p = Pow(%x, float32[]{{{}}})  %t = Mul(%p, float32[]{{0.044715}})  %s = Add(%x, %t)
        %k = Mul(%s, float32[]{{0.7978846}})  %h = Tanh(%k)  %g = Add(%h, float32[]{{1}})  %m = Mul(%x, float32[]{{0.5}})  %y = Mul(%m, %g))",
        power);
  };
  expect_rewrite("FastGeluFusion", source(3), R"(%y = Gelu(%x) {approximate="tanh"})");
  expect_untouched("FastGeluFusion", source(2));
}

TEST(FastGeluFusion, MultipliesOut) {
  expect_rewrite("FastGeluFusion", R"(
    input %x: float32[N,4]  %a = Mul(%x, float32[]{0.044715})  %b = Mul(%a, %x)
    %c = Add(%b, float32[]{1})  %d = Mul(%x, float32[]{0.7978846})  %e = Mul(%c, %d)  %t = Tanh(%e)
    %s = Add(%t, float32[]{1})  %h = Mul(%x, float32[]{0.5})  %y = Mul(%h, %s))",
                 R"(%y = Gelu(%x) {approximate="tanh"})");
}

TEST(GeluApproximation, LeavesTheTanhForm) {
  expect_untouched("GeluApproximation", R"(input %x: float32[N,4]  %y = Gelu(%x) {approximate="tanh"})");
}

TEST(GeluApproximation, IsOffByDefaultAndComesClose) {
  EXPECT_FALSE(PassSet::defaults().contains("GeluApproximation"));
  const ir::Graph graph = parse_graph("input %x: float32[64]  %y = Gelu(%x)  output %y");
  const auto program =
      compile(graph, {.backend = "reference", .passes = PassSet().enable("GeluApproximation")});
  const NamedTensors inputs = random_inputs(graph);
  const double error = relative_error(program->run(inputs)[0], reference_results(graph, inputs)[0]);
  EXPECT_GT(error, 1e-5);
  EXPECT_LT(error, 1e-3);
}

}  // namespace
}  // namespace graphopt::test
