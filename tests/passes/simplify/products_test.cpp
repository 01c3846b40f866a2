#include <gmock/gmock.h>

#include "base/format.h"
#include "common/dice.h"
#include "passes/harness.h"
#include "passes/simplify/labelled.h"

namespace graphopt::test {
namespace {

/// Expects `op` to be gone, and the numbers to stay at these sizes.
void expect_product_lowered(const std::string& op, const std::string& source,
                            std::initializer_list<std::map<std::string, int64_t>> all_sizes = {{{"N", 3}}}) {
  const ir::Graph graph = parse_graph(source + " output %y");
  const auto program = compile(graph, {.threads = 1});
  EXPECT_FALSE(program->inspect().ops_after.contains(op)) << source;
  for (const auto& sizes : all_sizes)
    EXPECT_EQ(disagreement(*program, graph, random_inputs(graph, sizes)), "") << source;
}

/// As pairs of positions, such as "12 01".
std::string contraction_order_of(const std::vector<std::string>& operands, std::string_view result,
                                 const std::map<char, double>& stated) {
  std::vector<passes::LabelSet> sets(operands.size());
  std::ranges::transform(operands, sets.begin(), passes::set_of);
  passes::LabelSizes sizes{};
  for (const auto& [label, size] : stated) sizes.at(label) = size;
  std::vector<std::string> pairs;
  for (const auto& step : passes::order_contractions(sets, passes::set_of(result), sizes))
    pairs.push_back(text("{}{}", step.first, step.second));
  return join(pairs, " ");
}

TEST(ContractionOrder, AvoidsLargeIntermediateResults) {
  EXPECT_EQ(contraction_order_of({"ij", "jk", "k"}, "i", {{'i', 99}, {'j', 99}, {'k', 99}}), "12 01");
  EXPECT_EQ(contraction_order_of({"ij", "jk", "kl"}, "il", {{'i', 9}, {'j', 9}, {'k', 9}, {'l', 9}}),
            "01 01");
  EXPECT_EQ(contraction_order_of({"i", "j", "ij"}, "", {{'i', 99}, {'j', 9}}), "02 01");
}

TEST(EinsumLowering, MultipliesAVectorFirst) {
  const ir::Graph graph = parse_graph(R"(input %a: float32[N,N] input %b: float32[N,N] input %v: float32[N]
      %y = Einsum(%a, %b, %v) {equation="ij,jk,k->i"} output %y)");
  const auto program = compile(graph, {.threads = 1});
  std::vector<std::string> kernels;
  for (const StepReport& step : program->inspect({{"a", {9, 9}}, {"b", {9, 9}}, {"v", {9}}}).steps) {
    if (step.op == "MatMul") kernels.push_back(step.kernel);
  }
  EXPECT_THAT(kernels, testing::ElementsAre("vector:matrix_vector", "vector:matrix_vector"));
}

TEST(EinsumLowering, HoldsForAnyEquation) {
  Dice dice(7);
  for (int trial = 0; trial < 150; ++trial) {
    const Shape sizes = dice.list_of(5, 1, 4);
    const char* type = dice.one_of({"float64", "float64", "int32", "int64", "int8"});
    std::string inputs;
    std::vector<std::string> names;
    std::vector<std::string> terms;
    for (int64_t count = trial % 10 == 0 ? 9 : dice.between(1, 4); count > 0; --count) {
      std::vector<std::string> dims;
      std::string& term = terms.emplace_back();
      for (int64_t rank = dice.between(0, 4); rank > 0; --rank) {
        const int64_t label = dice.between(0, 4);
        term += static_cast<char>('a' + label);
        dims.push_back(dice.chance(8) ? "1"
                       : label == 0   ? dice.one_of({"N", "N", "M"})
                                      : text("{}", sizes[label]));
      }
      names.push_back(text("%x{}", count));
      inputs += text("input {}: {}[{}] ", names.back(), type, join(dims, ","));
    }
    std::string result;
    for (const char label : join(terms, "")) {
      if (result.find(label) == std::string::npos && dice.chance(3))
        result.insert(dice.between(0, std::ssize(result)), 1, label);
    }
    expect_product_lowered("Einsum",
                           text(R"({}%y = Einsum({}) {{equation="{}->{}"}})", inputs, join(names, ", "),
                                join(terms, ","), result),
                           {{{"N", 3}, {"M", 3}}, {{"N", 2}, {"M", 1}}, {{"N", 0}, {"M", 0}}});
  }
}

TEST(EinsumLowering, TakesEllipses) {
  expect_product_lowered("Einsum", R"(input %a: float32[2,1,3,3] input %b: float32[5,3,4] input %c: float32[4]
      %y = Einsum(%a, %b, %c) {equation="...ii,...ij,j"})");
}

TEST(EinsumLowering, LeavesASumOverNothing) {
  expect_untouched("EinsumLowering",
                   R"(input %a: float32[0] input %b: float32[3] %y = Einsum(%a, %b) {equation="i,j->j"})",
                   "empty");
}

TEST(EinsumLowering, LeavesAnUnknownRank) {
  expect_untouched("EinsumLowering",
                   R"(input %a: float32[2,3] input %axes: int64[K] %s = ReduceSum(%a, %axes) {keepdims=0}
      %y = Einsum(%s) {equation="...->"})",
                   "rank");
}

TEST(GemmLowering, MovesBetaIntoC) {
  const std::string inputs = "input %a: float32[N,4] input %b: float32[4,3] input %c: float32[3] ";
  expect_rewrite("GemmLowering", inputs + "%y = Gemm(%a, %b, %c) {alpha=2, beta=0.5}",
                 "%s = Mul(%c, float32[]{0.5})  %y = Gemm(%a, %b, %s) {alpha=2}");
  expect_untouched("GemmLowering", inputs + "%y = Gemm(%a, %b, %c) {alpha=2}");
  expect_untouched("GemmLowering", inputs + "%y = Gemm(%a, %b) {beta=0.5}");
}

TEST(GemmLowering, AddsAColumnAfterwards) {
  const std::string inputs = "input %a: float32[N,4] input %b: float32[4,3] input %c: float32[N,1] ";
  expect_rewrite("GemmLowering", inputs + "%y = Gemm(%a, %b, %c)", "%g = Gemm(%a, %b)  %y = Add(%g, %c)");
}

TEST(GemmLowering, MakesAMatMulOfOtherTypes) {
  for (const char* type : {"float64", "int32", "uint64"}) {
    for (const char* call : {"Gemm(%a, %b) {transB=1}", "Gemm(%a, %b, %c) {transA=1}",
                             "Gemm(%a, %b, %c) {alpha=1.5, beta=0.25, transA=1, transB=1}"}) {
      expect_product_lowered(
          "Gemm", text("input %a: {0}[N,N] input %b: {0}[N,N] input %c: {0}[N,1] %y = {1}", type, call));
    }
  }
}

TEST(GemmLowering, StillRefusesACThatIsTooLarge) {
  const ir::Graph graph = parse_graph(
      "input %a: float64[N,4] input %b: float64[4,3] input %c: float64[M,3] %y = Gemm(%a, %b, %c) output %y");
  const auto program = compile(graph, {.threads = 1});
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph, {{"N", 2}, {"M", 2}})), "");
  EXPECT_THROW(program->run(random_inputs(graph, {{"N", 1}, {"M", 2}})), Error);
}

}  // namespace
}  // namespace graphopt::test
