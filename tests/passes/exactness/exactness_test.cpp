#include "passes/exactness/exactness.h"

#include <gmock/gmock.h>

#include "common/graphs.h"
#include "ir/dynamic_op.h"
#include "ir/print.h"
#include "passes/manager.h"
#include "reference/backend.h"

namespace graphopt::test {
namespace {

using ir::Exactness;
using testing::HasSubstr;

const std::string kImage = "input %x: float32[1,2,8,8]\n";
const std::string kBox = "float32[1,2,2,2]{1,1,1,1,1,1,1,1}";
const std::string kTrained = "float32[4,2,3,3]{...}";

std::optional<Exactness> find_mark(const ir::Graph& whole, std::string_view name) {
  std::optional<Exactness> found;
  whole.for_each_graph([&](const ir::Graph& graph) {
    for (const ir::Node& node : graph.nodes()) {
      if (node.output()->name == name) found = node.exactness;
    }
  });
  return found;
}

/// Of the node that makes %c.
std::optional<Exactness> mark_in(const std::string& source) {
  ir::Graph graph = parse_graph(source + "\noutput %y");
  passes::mark_exactness(graph, false);
  return find_mark(graph, "c");
}

ir::Graph optimized(const std::string& source) {
  ir::Graph graph = parse_graph(source + "\noutput %y");
  const SessionOptions options;
  passes::PassManager(graph, options, *reference::make_backend()).optimize();
  return graph;
}

TEST(Exactness, IsAskedForByEachKindOfDecision) {
  for (const char* decision : {"Greater(%c, float32[]{0})",
                               "Equal(float32[]{4}, %c)",
                               "Floor(%c)",
                               "Ceil(%c)",
                               "Round(%c)",
                               "Sign(%c)",
                               "Mod(%c, float32[]{2}) {fmod=1}",
                               "Cast(%c) {to=6}",
                               "Cast(%c) {to=9}",
                               "Sqrt(%c)",
                               "Pow(%c, float32[]{0.5})",
                               "Log(%c)",
                               "Reciprocal(%c)",
                               "Div(float32[]{1}, %c)",
                               "ArgMax(%c) {axis=3}",
                               "Hardmax(%c)",
                               "NonZero(%c)",
                               "ThresholdedRelu(%c)",
                               "LayerNormalization(%c, float32[]{1})",
                               "QuantizeLinear(%c, float32[]{2})"}) {
    EXPECT_EQ(mark_in(text("{}%c = Conv(%x, {}) %y = {}", kImage, kBox, decision)), Exactness::Full)
        << decision;
  }
}

TEST(Exactness, IsNotAskedForBySmoothOps) {
  for (const char* reader :
       {"Relu(%c)", "Div(%c, float32[]{3})", "Pow(%c, float32[]{2})", "Softmax(%c)", "Shape(%c)", "IsNaN(%c)",
        "Cast(%c) {to=11}", "LayerNormalization(%c, float32[]{1}) {axis=2}",
        "QuantizeLinear(%c, float32[]{0.0237149})"}) {
    EXPECT_EQ(mark_in(text("{}%c = Conv(%x, {}) %y = {}", kImage, kBox, reader)), Exactness::None) << reader;
  }
}

TEST(Exactness, ReachesBackThroughOtherOps) {
  EXPECT_EQ(mark_in(kImage + "%c = Conv(%x, " + kBox + R"()
      %t = Transpose(%c)  %s = Sigmoid(%t)  %e = Add(%s, float32[]{1e-8})  %y = Greater(%e, float32[]{0.5}))"),
            Exactness::Full);
}

TEST(Exactness, StopsAtATrainedLayerWithABias) {
  const std::string front = kImage + "%c = Conv(%x, float32[2,2,1,1]{1,1,1,1})\n";
  const std::string decision = "%r = Relu(%l)  %y = Greater(%r, float32[]{0})";
  for (const std::string& layer :
       {"%l = Conv(%c, " + kTrained + ", float32[4]{...})\n",
        "%m = Conv(%c, " + kTrained + ") %l = Add(%m, float32[4,1,1]{...})\n",
        "%m = Conv(%c, " + kTrained +
            ") %l = BatchNormalization(%m, float32[4]{...}, float32[4]{...}, float32[4]{...}, "
            "float32[4]{1,2,3,4})\n",
        std::string(
            "%w = Transpose(float32[5,8]{...}) %m = MatMul(%c, %w) %l = Add(float32[5]{...}, %m)\n")}) {
    EXPECT_EQ(mark_in(text("{}{}{}", front, layer, decision)), Exactness::None) << layer;
  }
}

TEST(Exactness, KeepsTheZerosOfALayerWithoutARealBias) {
  const auto with_bias = [](const std::string& bias) {
    return mark_in(kImage + "%c = Conv(%x, " + kTrained + bias + ") %y = Sqrt(%c)");
  };
  EXPECT_EQ(with_bias(""), Exactness::Zeros);
  EXPECT_EQ(with_bias(", float32[4]{0,0,0,0}"), Exactness::Zeros);
  EXPECT_NE(with_bias(", float32[4]{0.31415,0,-0.27183,0.14142}"), Exactness::None);
  EXPECT_NE(with_bias(", float32[4]{1e-8,1e-8,1e-8,1e-8}"), Exactness::None);
  EXPECT_EQ(mark_in(kImage + "%c = Conv(%x, " + kBox + ", float32[1]{-0.31415}) %y = Floor(%c)"),
            Exactness::Full);
}

TEST(Exactness, CrossesIntoAndOutOfBodies) {
  const auto branching = [](const std::string& operand, const std::string& body) {
    return text(
        "If(%flag, {0}) graph {{ input %i: float32[*] {1} }} graph {{ input %i: float32[*] output %i }}\n",
        operand, body);
  };
  const std::string inputs = kImage + "input %flag: bool[]\n";
  EXPECT_EQ(find_mark(optimized(inputs + "%c = Conv(%x, " + kBox +
                                ") %y = " + branching("%c", "%o = Floor(%i) output %o")),
                      "c"),
            Exactness::Full);
  const std::string inner = branching("%x", "%c = Conv(%i, " + kBox + ") output %c");
  EXPECT_EQ(find_mark(optimized(inputs + "%b = " + inner + "%y = Floor(%b)"), "c"), Exactness::Full);
  EXPECT_EQ(find_mark(optimized(inputs + "%b = " + inner + "%y = Relu(%b)"), "c"), Exactness::None);
}

TEST(Exactness, OfAFusionIsThatOfItsGemm) {
  const std::string tail = ") %c = Relu(%p) %y = Floor(%c)";
  EXPECT_EQ(find_mark(optimized(kImage + "%p = Conv(%x, " + kBox + tail), "c"), Exactness::Full);
  EXPECT_EQ(find_mark(optimized(kImage + "%p = Conv(%x, " + kTrained + ", float32[4]{...}" + tail), "c"),
            Exactness::None);
}

TEST(Exactness, HoldsBackRewritesThatRoundDifferently) {
  const std::pair<std::string, std::string> cases[] = {
      {"input %a: float32[4] input %b: float32[4] %r = Reciprocal(%a) %c = Mul(%r, %b)", "Reciprocal"},
      {"input %x: float32[4] %e = Exp(%x) %a = Add(%e, float32[]{1}) %l = Log(%a) %t = Tanh(%l) %c = Mul(%x, "
       "%t)",
       "Log("},
      {kImage + "%p = Conv(%x, " + kBox + ") %c = Mul(%p, float32[]{0.1})", "Mul("},
      {kImage + "%p = Add(%x, float32[]{-1}) %c = Conv(%p, " + kTrained + ")", "Add("},
      {"input %x: float32[3,2] %p = MatMul(%x, float32[2,2]{1,1,1,1}) %c = Div(%p, float32[]{3})", "Div("},
      {"input %x: float32[4,4] %s = MatMul(%x, %x) %p = Softmax(%s) %c = MatMul(%p, %x)", "Softmax("}};
  for (const auto& [source, op] : cases) {
    EXPECT_THAT(ir::print(optimized(source + " %y = Floor(%c)")), HasSubstr(op));
    EXPECT_THAT(ir::print(optimized(source + " %y = Tanh(%c)")), testing::Not(HasSubstr(op)));
  }
}

// As in a language model with no biases, whose norms decide.
TEST(Exactness, LeavesTrainedAttentionFused) {
  EXPECT_THAT(ir::print(optimized(R"(
      input %x: float32[4,8]
      %v = MatMul(%x, float32[8,8]{...})  %t = Transpose(%x)  %s = MatMul(%x, %t)  %p = Softmax(%s)
      %a = MatMul(%p, %v)  %r = Add(%a, %x)  %y = RMSNormalization(%r, float32[]{1}))")),
              HasSubstr("Attention("));
}

}  // namespace
}  // namespace graphopt::test
