#include "tools/select/search.h"

#include <gmock/gmock.h>

#include <fstream>

#include "common/expectations.h"
#include "platform/file.h"
#include "tools/scripted_harness.h"

namespace graphopt::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;
using tools::Passes;

constexpr uint64_t kSeeds = 20;

Passes letters() { return {"A", "B", "C", "D", "E", "F", "G", "H"}; }

tools::SearchResult search(ScriptedHarness& harness, const SelectOptions& options = {},
                           tools::Checkpoint checkpoint = {}) {
  return tools::search_passes(harness, checkpoint, letters(), options);
}

Selection select(std::vector<Planted> planted, uint64_t seed = 0, const Objective& objective = {}) {
  ScriptedHarness harness(std::move(planted), seed);
  return search(harness, {.objective = objective}).selection;
}

/// What each level added, as in "A" or "B+C".
Passes order_of(const Selection& selection) {
  Passes order;
  for (const Level& level : std::span(selection.levels).subspan(1)) {
    if (level.is_selected) order.push_back(join(level.added, "+"));
  }
  return order;
}

RankedPass pass_named(const Selection& selection, const std::string& name) {
  return *std::ranges::find(selection.ranking, name, &RankedPass::name);
}

std::vector<Planted> three_gains_and_a_loss() {
  return {{{"B"}, 0.92}, {{"C"}, 1.2}, {{"E"}, 0.5}, {{"G"}, 0.75}};
}

TEST(Search, FindsAPlantedOrder) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Selection selection = select(three_gains_and_a_loss(), seed);
    EXPECT_THAT(order_of(selection), ElementsAre("E", "G", "B")) << "seed " << seed;
    EXPECT_TRUE(selection.is_complete);
    EXPECT_NEAR(pass_named(selection, "G").effect.gain.value, 0.25, 0.05);
    EXPECT_LT(pass_named(selection, "C").effect.gain.value, 0);
    EXPECT_EQ(pass_named(selection, "A").effect.verdict, Verdict::Idle);
  }
}

TEST(Search, OfTwoThatStandInForEachOtherTheEarlierWins) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Selection selection = select({{{"C"}, 0.5}, {{"F"}, 0.5}, {{"C", "F"}, 2}}, seed);
    EXPECT_EQ(order_of(selection).at(0), "C") << "seed " << seed;
  }
}

TEST(Search, FindsAPairOfWhichEachIsALossAlone) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Selection selection =
        select({{{"A"}, 0.7}, {{"C"}, 1.1}, {{"D"}, 1.05}, {{"F"}, 1.1}, {{"C", "F"}, 0.6}}, seed);
    EXPECT_THAT(order_of(selection), ElementsAre("A", "C+F")) << "seed " << seed;
    EXPECT_THAT(pass_named(selection, "C").together_with, ElementsAre("F"));
  }
}

TEST(Search, FindsAPairOfWhichOneOnlyPreparesTheOther) {
  const Selection selection = select({{{"B"}, 1.05}, {{"B", "H"}, 0.7}});
  EXPECT_THAT(order_of(selection), ElementsAre("B+H"));
  EXPECT_EQ(pass_named(selection, "H").alone.verdict, Verdict::Idle);
}

TEST(Search, FindsThreeThatOnlyHelpTogether) {
  EXPECT_THAT(order_of(select({{{"A", "D", "G"}, 0.7}})), ElementsAre("A+D+G"));
}

TEST(Search, SaysWhichPassGaveAnotherItsWork) {
  const Selection selection = select({{{"F"}, 0.8}, {{"F", "A"}, 0.8}});
  EXPECT_THAT(order_of(selection), ElementsAre("F", "A"));
  EXPECT_THAT(pass_named(selection, "A").enabled_by, ElementsAre("F"));
}

// Each search tries 8 passes, 28 pairs and all together. A test at 99% must err now and then, so this holds
// the rate down, and not each seed.
TEST(Search, FindsNothingInPureNoise) {
  std::vector<Planted> no_effect;
  for (const std::string& pass : letters()) no_effect.push_back({{pass}});
  constexpr uint64_t kSearches = 200;
  size_t false_finds = 0;
  for (uint64_t seed = 0; seed < kSearches; ++seed) {
    ScriptedHarness harness(no_effect, seed);
    harness.jitter = seed % 2 == 0 ? 0.03 : 0.1;
    const Selection selection = search(harness).selection;
    false_finds += order_of(selection).size();
    if (!order_of(selection).empty()) continue;
    for (const RankedPass& pass : selection.ranking) EXPECT_NE(pass.effect.verdict, Verdict::Gain);
  }
  EXPECT_LE(false_finds, kSearches / 50);
}

TEST(Search, ObjectivesWeighCompileTime) {
  using enum Objective::Kind;
  const std::vector<Planted> planted{{{"A"}, 0.5, 3}, {{"B"}, 0.8, 1.05}, {{"C"}, 1, 0.7}};
  const auto order_for = [&](const Objective& objective) { return order_of(select(planted, 0, objective)); };
  EXPECT_THAT(order_for({Inference}), ElementsAre("A", "B"));
  EXPECT_THAT(order_for({Compile}), ElementsAre("C"));
  EXPECT_THAT(order_for({Composite}), ElementsAre("C", "B"));
  EXPECT_THAT(order_for({.kind = Composite, .inference_weight = 4}), ElementsAre("A", "B", "C"));
  EXPECT_THAT(order_for({.kind = Total, .runs = 1}), ElementsAre("C"));
  EXPECT_THAT(order_for({.kind = Total, .runs = 10'000}), ElementsAre("A", "B"));
}

TEST(Search, CurvesFollowThePlantedTimes) {
  const Selection selection = select({{{"A"}, 0.5, 3}, {{"B"}, 0.75}});
  const std::vector<Level>& levels = selection.levels;
  ASSERT_EQ(levels.size(), 4);
  EXPECT_EQ(levels.back().passes, letters().size());
  EXPECT_NEAR(levels[2].inference_milliseconds.value / levels[0].inference_milliseconds.value, 0.375, 0.02);
  EXPECT_NEAR(levels[1].compile_milliseconds.value / levels[0].compile_milliseconds.value, 3, 0.15);
  EXPECT_EQ(levels[0].score.value, 1);
  EXPECT_NEAR(levels[1].score.value, 2.0 / 3, 0.05);
}

TEST(Search, EqualPlansShareTheirRuns) {
  ScriptedHarness harness({{{"A"}, 1, 0.7}, {{"B"}, 1, 1.3}});
  const Selection selection = search(harness, {.objective = {Objective::Kind::Composite}}).selection;
  EXPECT_EQ(selection.plans, 1);
  EXPECT_EQ(pass_named(selection, "A").effect.inference_gain.high, 0);
  EXPECT_LT(2 * harness.timed_runs, harness.loads);
}

TEST(Search, AClearLoserStopsEarly) {
  const Selection selection = select({{{"A"}, 1.5}, {{"B"}, 0.9}, {{"C"}, 0.9}});
  EXPECT_EQ(pass_named(selection, "A").alone.rounds, 4);
  EXPECT_GE(selection.levels[1].effect.rounds, 8);
}

TEST(Search, AWrongPassIsNeverTimedOrTaken) {
  ScriptedHarness harness({{{"A"}, 0.8}, {{"D"}, 0.1, 1, "the output differs"}});
  const auto [selection, best] = search(harness);
  EXPECT_THAT(best.passes, ElementsAre("A"));
  EXPECT_EQ(pass_named(selection, "D").effect.verdict, Verdict::Wrong);
  EXPECT_EQ(pass_named(selection, "D").effect.fault, "the output differs");
  EXPECT_EQ(harness.loads_with["D"], 0);
}

TEST(Search, TunedKernelsStayUnlessTheyLose) {
  for (const double inference : {0.8, 1.3}) {
    ScriptedHarness harness({});
    harness.tuned_inference = inference;
    EXPECT_EQ(search(harness).best.is_tuned, inference < 1);
  }
}

TEST(Search, KeepsItsBudgetAndThenLeavesOnWhatIsRight) {
  std::vector<Planted> planted = three_gains_and_a_loss();
  planted.push_back({{"D"}, 1, 1, "wrong"});
  ScriptedHarness harness(planted);
  const auto [selection, best] = search(harness, {.seconds = 6});
  EXPECT_FALSE(selection.is_complete);
  EXPECT_LT(selection.seconds, 6.5);
  EXPECT_THAT(best.passes, Contains("B"));
  EXPECT_THAT(best.passes, Not(Contains("D")));
}

TEST(Search, WhatIsLeftOnIsCheckedAsAWhole) {
  ScriptedHarness harness({{{"E"}, 0.5}, {{"G"}, 0.75}, {{"A", "B"}, 1, 1, "wrong together"}});
  const auto [selection, best] = search(harness, {.seconds = 1});
  EXPECT_FALSE(selection.is_complete);
  EXPECT_THAT(harness.analyze(best).fault, IsEmpty());
}

TEST(Search, TellsHowLongItWillTake) {
  ScriptedHarness harness(three_gains_and_a_loss());
  std::vector<SelectionProgress> told;
  const Selection selection =
      search(harness, {.progress = [&](const SelectionProgress& now) { told.push_back(now); }}).selection;
  const SelectionProgress& halfway = told.at(told.size() / 2);
  EXPECT_THAT(halfway.activity, testing::StartsWith("level "));
  EXPECT_GT(halfway.seconds_left, (selection.seconds - halfway.seconds) / 4);
  EXPECT_LT(halfway.seconds_left, (selection.seconds - halfway.seconds) * 4);
}

class Resuming : public TestWithFolder {
 protected:
  tools::Checkpoint checkpoint(const std::string& subject = "model") const {
    return {path("journal"), subject};
  }

  /// Returns how many loads it got through.
  size_t cancel_after(size_t loads) const {
    ScriptedHarness harness(three_gains_and_a_loss());
    std::atomic<bool> cancel = false;
    const SelectOptions options{.cancel = &cancel,
                                .progress = [&](const auto& /*now*/) { cancel = harness.loads >= loads; }};
    EXPECT_THAT([&] { search(harness, options, checkpoint()); },
                fails_with(ErrorCode::Cancelled, "selection"));
    return harness.loads;
  }

  Selection finish(const std::string& subject = "model") const {
    ScriptedHarness harness(three_gains_and_a_loss(), 1);
    Selection selection = search(harness, {}, checkpoint(subject)).selection;
    EXPECT_EQ(selection.measurements, selection.resumed + harness.loads);
    EXPECT_THAT(order_of(selection), ElementsAre("E", "G", "B"));
    return selection;
  }
};

TEST_F(Resuming, RepeatsNoMeasurement) {
  const size_t before = cancel_after(50);
  EXPECT_EQ(finish().resumed, before);
}

TEST_F(Resuming, PassesOverALineThatAKilledProcessLeft) {
  const size_t before = cancel_after(50);
  std::ofstream(path("journal"), std::ios::app) << R"({"compile":101.5,"infer)";
  EXPECT_EQ(finish().resumed, before);
  const Selection again = finish();
  EXPECT_EQ(again.resumed, again.measurements);
}

TEST_F(Resuming, TakesNothingFromAnotherModel) {
  cancel_after(50);
  EXPECT_EQ(finish("another model").resumed, 0);
}

TEST_F(Resuming, ManySmallBudgetsReachTheEnd) {
  Selection selection;
  for (uint64_t attempt = 0; attempt < 100 && !selection.is_complete; ++attempt) {
    ScriptedHarness harness(three_gains_and_a_loss(), attempt);
    selection = search(harness, {.seconds = 2}, checkpoint()).selection;
  }
  EXPECT_TRUE(selection.is_complete);
  EXPECT_THAT(order_of(selection), ElementsAre("E", "G", "B"));
}

TEST_F(Resuming, LeavesAnotherFileAlone) {
  write_file(path("journal"), {"Dear diary"});
  EXPECT_THAT([&] { checkpoint(); }, fails_with(ErrorCode::FileError, "is no journal"));
  EXPECT_EQ(InputFile(path("journal")).head(100), "Dear diary");
}

}  // namespace
}  // namespace graphopt::test
