#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/format.h"
#include "common/graphs.h"
#include "cpu/backend.h"
#include "passes/harness.h"
#include "passes/precision/min_cut.h"

namespace graphopt::test {
namespace {

using passes::MinCut;

/// The plan's ops on the reference backend, with a star on those that give bfloat16.
std::string mixed(const std::string& nodes) {
  const ir::Graph graph =
      parse_graph("input %x: float32[8,8]  input %z: float32[8,8]  " + nodes + "  output %y");
  const auto program = compile(graph, {.backend = "reference",
                                       .passes = PassSet::none().enable("AutoMixedPrecision"),
                                       .precision = Precision::BFloat16});
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(disagreement(*program, graph, inputs, kBFloat16Tolerance), "");
  return join(program->inspect().steps, " ", [](const StepReport& step) {
    return step.op + (step.output.starts_with("bfloat16") ? "*" : "");
  });
}

const std::string kMatMul = "%p = MatMul(%x, float32[8,8]{...})  ";

TEST(AutoMixedPrecision, NeutralOpsFollowTheGemms) {
  EXPECT_EQ(mixed(kMatMul + "%r = Relu(%p)  %t = Transpose(%r)  %y = MatMul(%t, float32[8,8]{...})"),
            "Cast* MatMul* Relu* Transpose* MatMul* Cast");
  EXPECT_EQ(mixed("%r = Relu(%x)  %y = Add(%r, %z)"), "Relu Add");
}

TEST(AutoMixedPrecision, SensitiveOpsStayInFloat32) {
  for (const std::string op :
       {"Softmax(%p)", "ReduceSum(%p, int64[1]{1})", "LayerNormalization(%p, float32[8]{...})", "Exp(%p)"})
    EXPECT_EQ(mixed(text("{}%y = {}", kMatMul, op)), "Cast* MatMul* Cast " + op.substr(0, op.find('(')));
}

TEST(AutoMixedPrecision, TakesTheFewestCasts) {
  // In bfloat16 the sum would need a Cast of %z as well as one of its result.
  EXPECT_EQ(mixed(kMatMul + "%y = Add(%p, %z)"), "Cast* MatMul* Cast Add");
  EXPECT_EQ(mixed(kMatMul + "%q = MatMul(%x, float32[8,8]{...})  %y = Add(%p, %q)"),
            "Cast* MatMul* MatMul* Add* Cast");
}

TEST(AutoMixedPrecision, WaitsToBeAsked) {
  expect_untouched("AutoMixedPrecision", "input %x: float32[8,8]  %y = MatMul(%x, float32[8,8]{...})");
}

TEST(AutoMixedPrecision, IsRefusedByAProcessorWithoutBFloat16) {
  const auto load = [] {
    compile(parse_graph("input %x: float32[2]  output %x"), {.precision = Precision::BFloat16});
  };
  if (cpu::has_bfloat16()) {
    EXPECT_NO_THROW(load());
  } else {
    EXPECT_THAT(load, testing::ThrowsMessage<Error>(testing::HasSubstr("bfloat16")));
  }
}

TEST(MinCut, IsAsGoodAsAnyDivision) {
  constexpr size_t kMembers = 8;
  Random random(5);
  for (int trial = 0; trial < 200; ++trial) {
    MinCut cut;
    for (size_t member = 2; member < kMembers; ++member) cut.add_member();
    std::vector<std::vector<size_t>> groups(9);
    for (auto& group : groups) {
      group.resize(2 + random() % 3);
      std::ranges::generate(group, [&] { return random() % kMembers; });
      cut.add_group(group);
    }
    const auto divided = [&](const auto& side_of) {
      return std::ranges::count_if(groups, [&](const auto& group) {
        return std::ranges::any_of(group, side_of) && !std::ranges::all_of(group, side_of);
      });
    };
    auto fewest = std::ssize(groups);
    for (size_t sides = 1; sides < (1U << kMembers); sides += 4)
      fewest = std::min(fewest, divided([&](size_t member) { return (sides >> member & 1) != 0; }));
    const std::vector<bool> sides = std::move(cut).solve();
    EXPECT_TRUE(sides[MinCut::kFirstSide] && !sides[MinCut::kSecondSide]);
    EXPECT_EQ(divided([&](size_t member) { return sides[member]; }), fewest);
  }
}

}  // namespace
}  // namespace graphopt::test
