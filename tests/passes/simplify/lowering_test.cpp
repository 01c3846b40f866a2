#include <gmock/gmock.h>

#include "base/format.h"
#include "common/graphs.h"
#include "passes/harness.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

/// Expects `op` to be gone and the numbers to stay.
void expect_lowered(const std::string& op, const std::string& source) {
  const ir::Graph graph = parse_graph(source + " output %y");
  const NamedTensors inputs = random_inputs(graph);
  const auto program = compile(graph, {.threads = 2});
  EXPECT_FALSE(program->inspect().ops_after.contains(op)) << source;
  EXPECT_EQ(disagreement(*program, graph, inputs), "") << source;
}

std::string einsum(std::string_view a, std::string_view b, std::string_view equation) {
  return text(R"(input %a: float32[{}] input %b: float32[{}] %y = Einsum(%a, %b) {{equation="{}"}})", a, b,
              equation);
}

TEST(ConvTransposeLowering, GivesEachPhaseItsTaps) {
  expect_rewrite(
      "ConvTransposeLowering",
      "input %x: float32[1,1,L]  %y = ConvTranspose(%x, float32[1,1,4]{1,2,3,4}, float32[1]{5}) "
      "{strides=[2], pads=[1,1]}",
      R"(%c = Conv(%x, float32[2,1,2]{3,1,4,2}, float32[2]{5,5}) {kernel_shape=[2], dilations=[1], pads=[1,1]}
                    %y = Interleave(%c) {factors=[2], crops=[1,1]})");
}

TEST(ConvTransposeLowering, HoldsForAnyWindow) {
  Random random(5);
  const auto draw = [&](size_t count, int64_t low, int64_t high) {
    Shape list(count);
    for (int64_t& item : list) item = low + static_cast<int64_t>(random() % (high - low + 1));
    return list;
  };
  for (int trial = 0; trial < 90; ++trial) {
    const size_t rank = 1 + trial % 3;
    const int64_t group = draw(1, 1, 2)[0];
    const int64_t filters = trial % 4 == 0 ? 16 : 3;
    Shape input = draw(rank, 5, 6);
    Shape weights = draw(rank, 2, 3);
    input.insert(input.begin(), {2, 2 * group});
    weights.insert(weights.begin(), {2 * group, filters});
    const std::string padding =
        trial % 5 == 0 ? R"(auto_pad="SAME_UPPER")"
                       : text("pads={}, output_padding={}", draw(2 * rank, 0, 2), draw(rank, 0, 1));
    expect_lowered("ConvTranspose",
                   text("input %x: float32{} %y = ConvTranspose(%x, float32{}{{...}}, float32[{}]{{...}}) "
                        "{{group={}, strides={}, dilations={}, {}}}",
                        input, weights, filters * group, group, draw(rank, 1, 3), draw(rank, 1, 2), padding));
  }
}

TEST(ConvTransposeLowering, KeepsEachPhaseDepthwise) {
  for (const char* window :
       {"strides=[2,2], pads=[1,1,1,1]", "strides=[4,1], pads=[5,0,2,3]", "strides=[1,1]"}) {
    expect_lowered("ConvTranspose",
                   text("input %x: float32[2,8,5,6] %y = ConvTranspose(%x, float32[8,1,4,4]{{...}}, "
                        "float32[8]{{...}}) {{group=8, {}}}",
                        window));
  }
}

TEST(ConvTransposeLowering, NearMisses) {
  expect_untouched("ConvTransposeLowering",
                   "input %x: float32[1,1,4] input %w: float32[1,1,2]  %y = ConvTranspose(%x, %w)",
                   "not constant");
  expect_untouched("ConvTransposeLowering",
                   "input %x: float32[1,1,L]  %y = ConvTranspose(%x, float32[1,1,2]{...}) {output_shape=[5]}",
                   "free size");
  expect_untouched("ConvTransposeLowering",
                   "input %x: float32[1,1,4]  %y = ConvTranspose(%x, float32[1,1,1]{...}) {strides=[20]}",
                   "no tap");
}

TEST(Conv3dLowering, HoldsForAnyWindowInDepth) {
  for (const char* window :
       {"pads=[1,1,1,1,1,1]", "pads=[2,0,1,2,1,0], strides=[2,1,1], dilations=[2,1,1]"}) {
    const ir::Graph graph =
        parse_graph(text("input %x: float32[N,16,D,4,W] %y = Conv(%x, float32[16,16,3,3,3]{{...}}, "
                         "float32[16]{{...}}) {{{}}} output %y",
                         window));
    const auto program = compile(graph, {.threads = 1});
    for (const int64_t depth : {1, 2, 5})
      EXPECT_EQ(
          disagreement(*program, graph, random_inputs(graph, {{"N", depth % 2 + 1}, {"D", depth}, {"W", 5}})),
          "");
    EXPECT_THAT(program->inspect({{"x", {1, 16, 2, 4, 5}}}).graph, testing::HasSubstr("float32[16,48,3,3]"));
  }
}

TEST(LinearFusion, LooksUpTheRowsOfAOneHot) {
  const ir::Graph graph = parse_graph(R"(input %i: int64[8]  %h = OneHot(%i, int64[]{3}, float32[2]{0,1})
                                         %y = MatMul(%h, float32[3,2]{...})  output %y)");
  const auto program = compile(graph, {.threads = 1});
  EXPECT_THAT(program->inspect().graph, testing::Not(testing::HasSubstr("MatMul")));
  EXPECT_EQ(disagreement(*program, graph, {{"i", make_list({INT64_MIN, -4, -3, -1, 0, 2, 3, INT64_MAX})}}, 0),
            "");
}

TEST(EinsumLowering, MakesAMatMul) {
  expect_rewrite("EinsumLowering", einsum("N,2,4", "N,5,4", "bik,bjk->bij"),
                 "%t = Transpose(%b) {perm=[0,2,1]}  %y = MatMul(%a, %t)");
  for (const std::string& source : {einsum("N,2,4", "N,4,5,6", "bqc,bchw->bqhw"), einsum("4", "5", "i,j->ji"),
                                    einsum("N,4", "N,4", "ij,ij"), einsum("1,2,4", "N,4", "...ij,...j->...i"),
                                    einsum("2,4,5", "5,4,N", "abc,cbd->da")}) {
    expect_lowered("Einsum", source);
  }
}

TEST(EinsumLowering, TakesDiagonalsSumsAndBroadcasts) {
  for (const std::string& source :
       {einsum("4,4", "4", "ii,i->i"), einsum("2,4", "4,5", "ij,jk->k"), einsum("2,1", "4,5", "ij,jk->ik"),
        std::string(R"(input %a: float32[2,3] %y = Einsum(%a) {equation="ij->j"})")}) {
    expect_lowered("Einsum", source);
  }
}

TEST(Float16Widening, RoundsOnlyAtTheEdgesAndAtCasts) {
  SessionOptions options = plain_options();
  options.passes.enable("Float16Widening");
  const auto run = [&](std::string_view nodes) {
    const ir::Graph graph = parse_graph(
        text("%x = float16[1]{{2048}}  %one = float16[]{{1}}  %a = Add(%x, %one)  {}  output %y", nodes));
    return ir::tensor_literal(compile(graph, options)->run({})[0]);
  };
  EXPECT_EQ(run("%y = Sub(%a, %x)"), "float16[1]{1}");
  EXPECT_EQ(run("%y = Equal(%a, %x)"), "bool[1]{1}");
  EXPECT_EQ(run("%w = Cast(%a) {to=1}  %n = Cast(%w) {to=10}  %y = Sub(%n, %x)"), "float16[1]{0}");
  EXPECT_EQ(run("%y = BitCast(%x) {to=16}"), "bfloat16[1]{2.4178516e+24}");
}

TEST(Float16Widening, LeavesNoReferenceKernel) {
  const ir::Graph graph =
      parse_graph(R"(input %x: float16[1,8,6,6]  %c = Conv(%x, float16[8,8,3,3]{...})  %r = Relu(%c)
      %f = Flatten(%r)  %y = MatMul(%f, float16[128,4]{...})  output %y)");
  const auto program = compile(graph, {});
  for (const StepReport& step : program->inspect().steps) EXPECT_FALSE(step.is_reference) << step.op;
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(disagreement(*program, graph, inputs, 1e-2), "");
}

}  // namespace
}  // namespace graphopt::test
