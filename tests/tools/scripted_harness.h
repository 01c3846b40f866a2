#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <string>

#include "base/format.h"
#include "tools/select/search.h"

namespace graphopt::test {

/// What passes do to the times once all of them are on.
struct Planted {
  tools::Passes passes;
  double inference = 1;
  double compile = 1;
  std::string fault;
};

/// A model of 100 ms for a load and 10 ms for a run, on a machine that drifts, jitters and has busy spells.
/// Its clock advances by what is measured. A pass that nothing is planted for leaves the plan as it is.
class ScriptedHarness final : public tools::Harness {
 public:
  explicit ScriptedHarness(std::vector<Planted> planted, uint64_t seed = 0)
      : planted_(std::move(planted)), random_(seed) {}

  tools::Analysis analyze(const tools::Config& config) override {
    tools::Analysis found{.plan = config.is_tuned ? "tuned" : "plain"};
    for (const Planted& each : in_effect(config)) {
      if (each.inference != 1 || each.compile == 1) found.plan += " " + join(each.passes, "+");
      found.active.insert(each.passes.begin(), each.passes.end());
      found.fault += each.fault;
    }
    return found;
  }

  tools::Measurement measure(const tools::Config& config, size_t /*round*/, bool runs) override {
    tools::Measurement sample{100 * pace(), runs ? 10 * pace() * (config.is_tuned ? tuned_inference : 1) : 0};
    for (const Planted& each : in_effect(config)) {
      sample.compile *= each.compile;
      sample.inference *= each.inference;
    }
    seconds_ += (sample.compile + 3 * sample.inference) / 1000;
    ++loads;
    if (runs) ++timed_runs;
    for (const std::string& pass : config.passes) ++loads_with[pass];
    return sample;
  }

  bool tune(const tools::Config& /*config*/, const std::function<void()>& between) override {
    between();
    return tuned_inference != 1;
  }

  double seconds() const override { return seconds_; }

  double jitter = 0.03;
  double tuned_inference = 1;

  size_t loads = 0;
  size_t timed_runs = 0;
  std::map<std::string, size_t> loads_with;

 private:
  std::vector<Planted> in_effect(const tools::Config& config) const {
    std::vector<Planted> found = planted_;
    std::erase_if(found, [&](const Planted& each) {
      return !std::ranges::all_of(each.passes,
                                  [&](const auto& pass) { return config.passes.contains(pass); });
    });
    return found;
  }

  double pace() {
    const double drift = 1 + 0.3 * std::sin(seconds_ / 20);
    const double spell = std::bernoulli_distribution(jitter)(random_) ? 2 : 1;
    return drift * spell * std::exp(jitter * std::normal_distribution()(random_));
  }

  std::vector<Planted> planted_;
  std::mt19937_64 random_;
  double seconds_ = 0;
};

}  // namespace graphopt::test
