#include "target/tuner.h"

#include <gmock/gmock.h>

#include "common/graphs.h"

namespace graphopt::target {
namespace {

/// A backend whose candidates take the times that it is given. The first is the default.
class Scripted final : public Tunable {
 public:
  explicit Scripted(std::vector<Timing> script) : script_(std::move(script)) {}

  std::optional<Problem> problem_of(const ir::Node& node) const override {
    if (node.op().name() != "MatMul") return std::nullopt;
    Problem problem{problem_key(node),
                    "plain",
                    {{.algorithm = "inapplicable", .layout = "plain", .may_not_apply = true}}};
    for (const Timing& timing : script_) problem.candidates.push_back({timing.algorithm, timing.layout});
    return problem;
  }

  std::unique_ptr<Trial> make_trial(const ir::Node& /*node*/) override {
    struct Replay final : Trial {
      explicit Replay(const std::vector<Timing>& script) { candidates_ = script; }
      double time(size_t candidate) override { return candidates_[candidate].microseconds; }
    };
    ++trials;
    return std::make_unique<Replay>(script_);
  }

  int trials = 0;

 private:
  std::vector<Timing> script_;
};

ir::Graph two_equal_matmuls() {
  return test::parse_graph(
      "input %x: float32[4,4] %a = MatMul(%x, %x) %b = Relu(%a) %y = MatMul(%b, %x) output %y");
}

std::string winner_among(std::vector<Timing> script) {
  Scripted backend(std::move(script));
  const TuningReport report = Tuner({}, {"a processor", 1}).tune(backend, two_equal_matmuls());
  return std::ranges::max(report.problems.at(0).candidates, {}, &TuningCandidate::tuned_steps).algorithm;
}

TEST(Tuner, TimesEqualNodesOnceAndReportsBothChoices) {
  Scripted backend({{"usual", "plain", 1, 3000}, {"fast", "plain", 1, 1000}});
  const Tuner tuner({}, {"a processor", 1});
  tuner.tune(backend, two_equal_matmuls());
  const TuningReport report = tuner.tune(backend, two_equal_matmuls());

  EXPECT_EQ(backend.trials, 1);
  ASSERT_EQ(report.problems.size(), 1);
  EXPECT_EQ(report.problems[0].nodes.size(), 2);
  EXPECT_EQ(report.default_milliseconds, 6);
  EXPECT_EQ(report.tuned_milliseconds, 2);
}

TEST(Tuner, KeepsTheDefaultUnlessAnAccurateCandidateIsClearlyFaster) {
  EXPECT_EQ(winner_among({{"usual", "plain", 1, 100}, {"other", "plain", 1, 99}}), "usual");
  EXPECT_EQ(winner_among({{"usual", "plain", 1, 100}, {"other", "plain", 1, 97}}), "other");
  EXPECT_EQ(winner_among({{"usual", "plain", 1, 100}, {"other", "plain", 1, 1, 2 * kErrorBound}}), "usual");
}

}  // namespace
}  // namespace graphopt::target
