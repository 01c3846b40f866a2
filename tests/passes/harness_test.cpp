#include "passes/harness.h"

#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include "ops/registry.h"
#include "passes/rewrite.h"

// Each check of the harness must catch a rule that is wrong in just that way.

namespace graphopt::test {
namespace {

using passes::Match;
using passes::no_match;
using passes::Proposal;
using testing::HasSubstr;

template <Proposal (*kRule)(Match&)>
void planted(passes::PassRun& run) {
  apply_rules(run, {passes::rule("planted", kRule)});
}

bool is(const ir::Node* node, std::string_view op) { return node != nullptr && node->op().name() == op; }

Proposal drop_relu(Match& match) { return is(&match.root(), "Relu") ? match.root().input(0) : no_match(); }

/// Right where the addend is zero and broadcasts into the other operand, but it looks on one side only.
Proposal drop_second_addend(Match& match) {
  const ir::Node& add = match.root();
  return is(&add, "Add") && add.input(1)->constant() ? add.input(0) : no_match();
}

/// Right as long as the axis has two elements.
Proposal drop_slice(Match& match) { return is(&match.root(), "Slice") ? match.root().input(0) : no_match(); }

/// Right, but it does not absorb the Sigmoid.
Proposal careless_silu(Match& match) {
  if (!is(&match.root(), "Mul")) return no_match();
  const auto [x, gate] = match.operands(match.root());
  if (!is(Match::producer(gate), "Sigmoid")) return no_match();
  return match.add(ops::Registry::instance().make("QuickGelu", {{"alpha", 1.0F}}), {x});
}

Proposal copy_root(Match& match) { return match.add(match.root().shared_op(), {match.root().input(0)}); }

constexpr std::string_view kRelu = "input %x: float32[8]  %y = Relu(%x)";
constexpr std::string_view kSum = "input %x: float32[2]  %i = Identity(%x)  %y = Sub(%i, float32[2]{1,2})";

TEST(Harness, IgnoresNamesAndMatchesAnyElementsToDots) {
  EXPECT_EQ(find_rewrite_fault("EliminateIdentity", kSum, "%y = Sub(%x, float32[2]{1,2})"), "");
  EXPECT_EQ(find_rewrite_fault("EliminateIdentity", kSum, "%z = Sub(%x, float32[2]{...})  output y = %z"),
            "");
}

TEST(Harness, CatchesAnotherGraph) {
  for (const auto* other : {"%y = Sub(%x, float32[2]{1,3})", "%y = Sub(%x, float32[1]{...})",
                            "%y = Sub(float32[2]{1,2}, %x)", "%y = Div(%x, float32[2]{1,2})"}) {
    EXPECT_THAT(find_rewrite_fault("EliminateIdentity", kSum, other), HasSubstr("the result is")) << other;
  }
}

TEST(Harness, CatchesAPassThatDoesNothing) {
  EXPECT_THAT(find_rewrite_fault("EliminateIdentity", kRelu, kRelu), HasSubstr("did not fire"));
}

TEST(Harness, CatchesAPassThatNeverStops) {
  EXPECT_THAT(find_rewrite_fault(planted<copy_root>, kRelu, kRelu), HasSubstr("never settles"));
}

TEST(Harness, CatchesWrongNumbers) {
  EXPECT_THAT(find_rewrite_fault(planted<drop_relu>, kRelu, "output y = %x"),
              HasSubstr("the numbers change"));
}

TEST(Harness, CatchesARuleThatHoldsAtOneSize) {
  EXPECT_THAT(
      find_rewrite_fault(planted<drop_slice>,
                         "input %x: float32[N]  %y = Slice(%x, int64[1]{0}, int64[1]{2})", "output y = %x"),
      HasSubstr("the numbers change N=7"));
}

TEST(Harness, CatchesAChangedInnerValue) {
  EXPECT_THAT(find_rewrite_fault(planted<drop_relu>, "input %x: float32[8]  %r = Relu(%x)  %y = Shape(%r)",
                                 "%y = Shape(%x)"),
              HasSubstr("with %r as an output: the numbers change"));
}

TEST(Harness, CatchesDuplicatedWork) {
  EXPECT_THAT(
      find_rewrite_fault(planted<careless_silu>, "input %x: float32[8]  %s = Sigmoid(%x)  %y = Mul(%x, %s)",
                         "%y = QuickGelu(%x) {alpha=1}"),
      HasSubstr("with %s as an output: Sigmoid is duplicated"));
}

TEST(Harness, CatchesARuleThatKnowsOneOperandOrder) {
  EXPECT_THAT(find_rewrite_fault(planted<drop_second_addend>,
                                 "input %x: float32[8]  %y = Add(%x, float32[]{0})", "output y = %x"),
              HasSubstr("with the operands of %y swapped"));
}

TEST(Harness, CatchesATouchedNearMissAndAnotherReason) {
  constexpr std::string_view kMasked = "input %x: float32[2]  %d, %y = Dropout(%x)";
  EXPECT_THAT(find_near_miss_fault(planted<drop_relu>, kRelu), HasSubstr("the pass fired"));
  EXPECT_THAT(find_near_miss_fault("EliminateDropout", kMasked, "training"), HasSubstr("the reason is"));
  EXPECT_EQ(find_near_miss_fault("EliminateDropout", kMasked, "is read"), "");
}

TEST(Harness, FailsTheTestOnAFault) {
  EXPECT_NONFATAL_FAILURE(expect_rewrite("EliminateIdentity", kRelu, kRelu), "did not fire");
  EXPECT_NONFATAL_FAILURE(expect_untouched(planted<drop_relu>, kRelu), "the pass fired");
}

}  // namespace
}  // namespace graphopt::test
