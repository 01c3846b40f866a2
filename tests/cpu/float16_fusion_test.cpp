#include <gtest/gtest.h>

#include "base/format.h"
#include "common/graphs.h"

namespace graphopt::test {
namespace {

/// The ops that run with the default passes, once the results are found right.
std::string steps_of_half_graph(const std::string& nodes, double tolerance = 1e-2) {
  const ir::Graph graph = parse_graph("input %x: float16[2,8,8] " + nodes + " output %y");
  const auto program = compile(graph, {});
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph), tolerance), "") << nodes;
  std::string ops;
  for (const StepReport& step : program->inspect().steps) {
    EXPECT_FALSE(step.is_reference) << step.op;
    ops += (ops.empty() ? "" : " ") + step.op;
  }
  return ops;
}

TEST(Float16Fusion, AttentionWithAGuardAgainstNan) {
  EXPECT_EQ(steps_of_half_graph(R"(%s = MatMul(%x, %x)  %w = Softmax(%s)  %n = IsNaN(%w)
      %g = Where(%n, float16[]{0}, %w)  %y = MatMul(%g, %x))"),
            "Cast Attention Cast");
}

TEST(Float16Fusion, AttentionWithItsSoftmaxInFloat32) {
  EXPECT_EQ(steps_of_half_graph(R"(%s = MatMul(%x, %x)  %u = Cast(%s) {to=1}  %w = Softmax(%u)
      %d = Cast(%w) {to=10}  %y = MatMul(%d, %x))"),
            "Cast Attention Cast");
}

TEST(Float16Fusion, GeluWithRoundedConstants) {
  const auto gelu = [](double root) {
    return steps_of_half_graph(
        text(R"(%d = Div(%x, float16[]{{{}}})  %e = Erf(%d)  %g = Add(%e, float16[]{{1}})
        %m = Mul(%x, %g)  %y = Mul(%m, float16[]{{0.5}}))",
             root));
  };
  EXPECT_EQ(gelu(1.4140625), "Cast Gelu Cast");
  EXPECT_EQ(gelu(1.42).find("Gelu"), std::string::npos);
  EXPECT_EQ(
      steps_of_half_graph(R"(%c = Pow(%x, float16[]{3})  %d = Mul(%c, float16[]{0.044715})  %e = Add(%x, %d)
      %a = Mul(%e, float16[]{0.7978846})  %t = Tanh(%a)  %s = Add(%t, float16[]{1})  %m = Mul(%x, %s)
      %y = Mul(%m, float16[]{0.5}))"),
      "Cast Gelu Cast");
}

TEST(Float16Fusion, LayerNormPartlyInFloat64) {
  EXPECT_EQ(steps_of_half_graph(R"(%m = ReduceMean(%x, int64[1]{-1})  %c = Sub(%x, %m)  %u = Cast(%c) {to=11}
      %q = Pow(%u, float64[]{2})  %v = ReduceMean(%q, int64[1]{-1})  %e = Add(%v, float64[]{1e-12})
      %r = Sqrt(%e)  %n = Div(%u, %r)  %d = Cast(%n) {to=10}  %y = Mul(%d, float16[8]{...}))"),
            "Cast LayerNormalization Cast");
}

TEST(Float16Fusion, ACastThatIsThereToRoundStays) {
  const std::string rounded = "%u = Cast(%x) {to=1}  %a = Add(%u, float32[]{2047.5})  %d = Cast(%a) {to=10} ";
  for (const char* reader : {"%y = Floor(%d)", "%w = Cast(%d) {to=1}  %y = Sub(%w, float32[]{2048})"})
    EXPECT_NE(steps_of_half_graph(rounded + reader, 0).find("Cast Cast"), std::string::npos);
}

TEST(Float16Fusion, MovementBetweenTheEdgesNeedsNoCast) {
  EXPECT_EQ(steps_of_half_graph("%t = Transpose(%x)  %y = Gather(%t, int64[3]{5,0,2})", 0),
            "Transpose Gather");
}

}  // namespace
}  // namespace graphopt::test
