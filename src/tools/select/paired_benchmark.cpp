#include "tools/select/paired_benchmark.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "base/format.h"
#include "base/hash.h"
#include "tools/select/estimate.h"

namespace graphopt::tools {
namespace {

double log_cost(const Measurement& sample, const Objective& objective) {
  constexpr double kResolution = 1e-6;
  return std::log(
      objective.cost(std::max(sample.compile, kResolution), std::max(sample.inference, kResolution)));
}

}  // namespace

PairedBenchmark::PairedBenchmark(Memo& memo, const Objective& objective, std::string_view purpose,
                                 std::vector<Config> configs)
    : memo_(memo),
      objective_(objective),
      name_(text("{}-{:016x}", purpose, digest_of(join(configs, ",", key_of)).low)) {
  for (Config& config : configs) {
    std::string plan = memo.analyze(config).plan;
    arms_.push_back({std::move(config), std::move(plan)});
  }
}

void PairedBenchmark::run_round(bool compiles_each) {
  const size_t round = rounds();
  std::vector<Arm*> order;
  for (Arm& arm : arms_) {
    if (arm.is_active) order.push_back(&arm);
  }
  std::ranges::shuffle(order, std::mt19937_64(digest_of(name_).low + round));

  // Nothing is kept of a round for which time runs out.
  std::vector<Measurement> samples;
  std::map<std::string, Measurement> by_plan;
  for (const Arm* arm : order) {
    const auto [shared, is_new] = by_plan.try_emplace(arm->plan);
    if (is_new) shared->second = memo_.measure(name_, round, arm->config, true);
    Measurement& sample = samples.emplace_back(shared->second);
    if (!is_new && compiles_each) sample.compile = memo_.measure(name_, round, arm->config, false).compile;
  }
  for (size_t i = 0; i < order.size(); ++i) order[i]->samples.push_back(samples[i]);
}

std::vector<size_t> PairedBenchmark::ranked_arms() const {
  std::vector<size_t> ranked_arms;
  std::vector<double> gains(arms_.size());
  for (size_t i = 1; i < arms_.size(); ++i) {
    if (!arms_[i].is_active) continue;
    ranked_arms.push_back(i);
    gains[i] = gain(i, 0, kConfidence).value;
  }
  std::ranges::stable_sort(ranked_arms, std::greater(), [&](size_t i) { return gains[i]; });
  return ranked_arms;
}

Estimate PairedBenchmark::saving(size_t arm, size_t against, const Objective& objective,
                                 double confidence) const {
  const std::vector<Measurement>& ours = arms_[arm].samples;
  const std::vector<Measurement>& theirs = arms_[against].samples;
  std::vector<double> log_ratios(std::min(ours.size(), theirs.size()));
  for (size_t i = 0; i < log_ratios.size(); ++i)
    log_ratios[i] = log_cost(ours[i], objective) - log_cost(theirs[i], objective);
  const auto [mean, low, high] = trimmed_mean(std::move(log_ratios), confidence);
  return {1 - std::exp(mean), 1 - std::exp(high), 1 - std::exp(low)};
}

Estimate PairedBenchmark::gain(size_t arm, size_t against, double confidence) const {
  return saving(arm, against, objective_, confidence);
}

Effect PairedBenchmark::effect(size_t arm, size_t against) const {
  const size_t rounds = arms_[arm].samples.size();
  if (rounds < kFewestSamples) return {};
  Effect effect{Verdict::None, rounds, gain(arm, against, kConfidence),
                saving(arm, against, {Objective::Kind::Inference}, kConfidence),
                saving(arm, against, {Objective::Kind::Compile}, kConfidence)};
  if (effect.gain.low > 0 && effect.gain.value >= kSmallestGain) effect.verdict = Verdict::Gain;
  if (effect.gain.high < 0 && effect.gain.value <= -kSmallestGain) effect.verdict = Verdict::Loss;
  return effect;
}

Estimate PairedBenchmark::cost(size_t arm, const Objective& objective) const {
  std::vector<double> drifts(rounds());
  std::vector<double> offsets(rounds());
  for (size_t round = 0; round < rounds(); ++round) {
    for (const Arm& each : arms_)
      drifts[round] += log_cost(each.samples[round], objective) / static_cast<double>(arms_.size());
    offsets[round] = log_cost(arms_[arm].samples[round], objective) - drifts[round];
  }
  const double drift = trimmed_mean(std::move(drifts), kConfidence).value;
  const auto [mean, low, high] = trimmed_mean(std::move(offsets), kConfidence);
  return {std::exp(drift + mean), std::exp(drift + low), std::exp(drift + high)};
}

}  // namespace graphopt::tools
