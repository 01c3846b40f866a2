#include <gtest/gtest.h>

#include "base/format.h"
#include "common/graphs.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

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

TEST(LayerNormFusion, NeedsOneSetOfAxes) {
  expect_untouched("LayerNormFusion", R"(
    input %x: float32[N,4]  %m = ReduceMean(%x)  %c = Sub(%x, %m)  %q = Mul(%c, %c)
    %v = ReduceMean(%q, int64[1]{1})  %e = Add(%v, float32[]{1})  %r = Sqrt(%e)  %y = Div(%c, %r))",
                   "different axes");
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

TEST(SkipLayerNormFusion, JoinsTheSums) {
  expect_rewrite("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %s = Add(%b, %z)
    %y = LayerNormalization(%s, float32[4]{...}))",
                 "%y = Add(%x, float32[4]{...}) -> Add(_, %z) -> LayerNormalization(_, float32[4]{...})");
  expect_rewrite("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)
    %y = RMSNormalization(%s, float32[4]{...}))",
                 "%y = Add(%x, %z) -> RMSNormalization(_, float32[4]{...})");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)
    %y, %m = LayerNormalization(%s, float32[4]{...}))",
                   "statistics");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)  %y = LayerNormalization(%s, %s))",
                   "read twice");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,1]  %s = Add(%x, float32[4]{...})  %y = LayerNormalization(%s, float32[4]{...}))",
                   "neither term");
  expect_untouched("SkipLayerNormFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %s = Add(%x, %z)
    %y = LayerNormalization(%s, float32[4]{...})  output %y  output %s)",
                   "is an output");
}

TEST(BiasSoftmaxFusion, JoinsScaleAndSum) {
  expect_rewrite("BiasSoftmaxFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %d = Div(%x, float32[]{8})  %s = Add(%d, %z)
    %y = Softmax(%s))",
                 "%y = Div(%x, float32[]{8}) -> Add(_, %z) -> Softmax(_)");
  expect_untouched("BiasSoftmaxFusion",
                   "input %x: float32[N,4]  input %z: float32[N,4]  %s = Sub(%x, %z)  %y = Softmax(%s)");
  expect_untouched("BiasSoftmaxFusion",
                   "input %x: float32[N,1]  %s = Add(%x, float32[4]{...})  %y = Softmax(%s)", "neither term");
}

TEST(BiasGeluFusion, JoinsTheBias) {
  expect_rewrite("BiasGeluFusion", "input %x: float32[N,4]  %s = Add(%x, float32[4]{...})  %y = Gelu(%s)",
                 "%y = Add(%x, float32[4]{...}) -> Gelu(_)");
  expect_untouched("BiasGeluFusion",
                   "input %x: float32[N,4]  %s = Add(%x, float32[2,1,1]{...})  %y = Gelu(%s)",
                   "neither term");
}

TEST(BiasDropoutFusion, JoinsBothSums) {
  expect_rewrite("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d = Dropout(%b)
    %y = Add(%d, %z))",
                 "%y = Add(%x, float32[4]{...}) -> Add(_, %z)");
  expect_untouched("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d, %k = Dropout(%b)
    %y = Add(%d, %z)  output %y  output %k)",
                   "is an output");
  expect_untouched("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d = Dropout(%b)
    %y = Add(%d, %b))",
                   "read twice");
  expect_untouched("BiasDropoutFusion", R"(
    input %x: float32[N,4]  input %z: float32[N,4]  %b = Add(%x, float32[4]{...})  %d = Dropout(%b)
    %y = Add(%d, float32[2,1,1]{...}))",
                   "may widen");
}

TEST(EmbedLayerNormFusion, TakesAllTerms) {
  expect_rewrite("EmbedLayerNormFusion", R"(
    input %i: int64[N,3]  input %j: int32[3]  %a = Gather(float32[9,4]{...}, %i)
    %b = Gather(float32[9,4]{...}, %j)  %s = Add(%a, float32[3,4]{...})  %t = Add(%s, %b)
    %y = LayerNormalization(%t, float32[4]{...}))",
                 R"(
    %y = EmbedLayerNormalization(float32[4]{...}, none, float32[9,4]{...}, %i, float32[9,4]{...}, %j, float32[3,4]{...}, none))");
  expect_untouched("EmbedLayerNormFusion", R"(
    input %i: int64[N,3]  input %j: int32[3]  %a = Gather(float32[9,4]{...}, %i)
    %b = Gather(float32[9,4]{...}, %j)  %s = Add(%a, float32[3,4]{...})  %t = Add(%s, %b)
    %y, %m = LayerNormalization(%t, float32[4]{...}))",
                   "statistics");
  expect_untouched("EmbedLayerNormFusion", R"(
    input %i: int64[N,3]  input %j: int32[3]  %a = Gather(float32[9,4]{...}, %i)
    %b = Gather(float32[9,4]{...}, %j)  %s = Add(%a, float32[3,4]{...})  %t = Add(%s, %b)
    %y = LayerNormalization(%t, float32[4]{...}) {axis=1})",
                   "more than the last");
  expect_untouched("EmbedLayerNormFusion", R"(
    input %i: int64[4]  %a = Gather(float32[2,9]{...}, %i) {axis=1}
    %y = LayerNormalization(%a, float32[4]{...}))");
}

TEST(AttentionFusion, TakesScalesAndMasksWhereverTheyStand) {
  expect_rewrite("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %d = Div(%p, float32[]{2})
    %s = Add(%d, %m)  %w = Softmax(%s)  %y = MatMul(%w, %v))",
                 "%y = Attention(%q, %k, %v, %m) {scale=0.5}");
  expect_rewrite("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %a = Mul(%q, float32[]{0.5})
    %b = Mul(%k, float32[]{0.5})  %p = MatMul(%a, %b)  %s = Mul(%p, float32[]{3})  %w = Softmax(%s)
    %y = MatMul(%w, %v))",
                 "%y = Attention(%q, %k, %v) {scale=0.75}");
  expect_rewrite("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %a = Add(%p, %m)
    %s = Where(%c, %a, float32[]{-1e35})  %u = Softmax(%s)  %n = IsNaN(%u)
    %w = Where(%n, float32[]{0}, %u)  %y = MatMul(%w, %v))",
                 R"(
    %a = Where(%c, %m, float32[]{-1e35})  %b = Where(%c, float32[]{1}, float32[]{0})
    %y = Attention(%q, %k, %v, %a, %b) {zero_masked_rows=1})");
  expect_rewrite("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)
    %s = Where(%c, float32[]{-2}, %p)  %w = Softmax(%s)  %y = MatMul(%w, %v))",
                 R"(
    %a = Where(%c, float32[]{-2}, float32[]{0})  %b = Where(%c, float32[]{0}, float32[]{1})
    %y = Attention(%q, %k, %v, %a, %b))");
}

TEST(AttentionFusion, NearMisses) {
  expect_untouched("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %s = Add(%p, %m)
    %w = Softmax(%s) {axis=2}  %y = MatMul(%w, %v))",
                   "along the keys");
  expect_untouched("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)
    %s = Where(%c, %p, %m)  %w = Softmax(%s)  %y = MatMul(%w, %v))",
                   "not one constant");
  expect_untouched("AttentionFusion", R"(
    input %q: float64[B,2,3,4]  input %k: float64[B,2,4,S]  input %v: float64[B,2,S,5]
    input %m: float64[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %s = Add(%p, %m)
    %w = Softmax(%s)  %y = MatMul(%w, %v))",
                   "not in float32");
  expect_untouched("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %s = Mul(%p, float32[]{0})
    %w = Softmax(%s)  %y = MatMul(%w, %v))",
                   "zero or extreme");
  expect_untouched("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %s = Mul(%p, %m)
    %w = Softmax(%s)  %y = MatMul(%w, %v))");
  expect_untouched("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %s = Add(%p, %m)
    %u = Softmax(%s)  %n = IsNaN(%u)  %w = Where(%n, float32[]{1}, %u)  %y = MatMul(%w, %v))");
  expect_untouched("AttentionFusion", R"(
    input %q: float32[B,2,3,4]  input %k: float32[B,2,4,S]  input %v: float32[B,2,S,5]
    input %m: float32[B,1,1,S]  input %c: bool[3,S]  %p = MatMul(%q, %k)  %s = Add(%p, %p)
    %w = Softmax(%s)  %y = MatMul(%w, %v))",
                   "another reader");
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

/// The ops of the plan that are no views, after a check of its numbers.
std::string steps_of(const std::string& source) {
  const ir::Graph graph = parse_graph(source + " output %y");
  const NamedTensors inputs = random_inputs(graph);
  const auto program = compile(graph, {});
  EXPECT_EQ(disagreement(*program, graph, inputs), "");
  EXPECT_EQ(difference(compile(graph, {.backend = "reference"})->run(inputs), program->run(inputs),
                       kLayerTolerance),
            "");
  std::vector<StepReport> steps = program->inspect().steps;
  std::erase_if(steps, [](const StepReport& step) { return step.kernel == "view"; });
  return join(steps, " ", [](const StepReport& step) { return step.op; });
}

TEST(AttentionFusion, FindsHeadsInPlace) {
  const auto around = [](std::string_view keys, std::string_view order) {
    return text(R"(
      input %x: float32[2,5,24]  %a, %b, %c = Split(%x) {{axis=2, num_outputs=3}}  %heads = int64[4]{{2,5,2,4}}
      %ah = Reshape(%a, %heads)  %q = Transpose(%ah) {{perm=[0,2,1,3]}}  %q3 = Reshape(%q, int64[3]{{4,5,4}})
      %bh = Reshape(%b, %heads)  %k = Transpose(%bh) {{perm=[0,2,3,1]}}  %k3 = Reshape(%k, int64[3]{{4,4,5}})
      %ch = Reshape(%c, %heads)  %v = Transpose(%ch) {{perm=[0,2,1,3]}}  %v3 = Reshape(%v, int64[3]{{4,5,4}})
      %keys = {}
      %o = Attention(%q3, %keys, %v3)  %y0 = Reshape(%o, {}  )",
                keys, order);
  };
  const char* back = "int64[4]{2,2,5,4})  %y = Transpose(%y0) {perm=[0,2,1,3]}";
  EXPECT_EQ(steps_of(around("Identity(%k3)", back)), "Attention");
  EXPECT_EQ(steps_of(around("Gather(%k3, int64[4]{3,3,0,1})", back)), "Attention");
  EXPECT_EQ(steps_of(around("Gather(%k3, int64[5]{0,2,1,3,4}) {axis=2}", back)),
            "Split Transpose Gather Attention");
  EXPECT_EQ(steps_of(around("Identity(%k3)", "int64[4]{4,5,2,2})  %y = Transpose(%y0) {perm=[0,2,1,3]}")),
            "Attention Transpose");
}

}  // namespace
}  // namespace graphopt::test
