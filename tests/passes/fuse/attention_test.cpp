#include <gtest/gtest.h>

#include "base/format.h"
#include "common/graphs.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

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
