#include "tools/select/race.h"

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

Race::Race(Assistant& assistant, const Objective& objective, std::string_view purpose,
           std::vector<Setting> settings)
    : assistant_(assistant),
      objective_(objective),
      name_(text("{}-{:016x}", purpose, digest_of(join(settings, ",", key_of)).low)) {
  for (Setting& setting : settings) {
    std::string plan = assistant.examine(setting).plan;
    entrants_.push_back({std::move(setting), std::move(plan)});
  }
}

void Race::run_round(bool compiles_each) {
  const size_t round = rounds();
  std::vector<Entrant*> order;
  for (Entrant& entrant : entrants_) {
    if (entrant.is_in) order.push_back(&entrant);
  }
  std::ranges::shuffle(order, std::mt19937_64(digest_of(name_).low + round));

  // Nothing is kept of a round for which time runs out.
  std::vector<Measurement> samples;
  std::map<std::string, Measurement> by_plan;
  for (const Entrant* entrant : order) {
    const auto [shared, is_new] = by_plan.try_emplace(entrant->plan);
    if (is_new) shared->second = assistant_.measure(name_, round, entrant->setting, true);
    Measurement& sample = samples.emplace_back(shared->second);
    if (!is_new && compiles_each)
      sample.compile = assistant_.measure(name_, round, entrant->setting, false).compile;
  }
  for (size_t i = 0; i < order.size(); ++i) order[i]->samples.push_back(samples[i]);
}

std::vector<size_t> Race::standings() const {
  std::vector<size_t> standings;
  std::vector<double> gains(entrants_.size());
  for (size_t i = 1; i < entrants_.size(); ++i) {
    if (!entrants_[i].is_in) continue;
    standings.push_back(i);
    gains[i] = gain(i, 0, kConfidence).value;
  }
  std::ranges::stable_sort(standings, std::greater(), [&](size_t i) { return gains[i]; });
  return standings;
}

Estimate Race::saving(size_t entrant, size_t against, const Objective& objective, double confidence) const {
  const std::vector<Measurement>& ours = entrants_[entrant].samples;
  const std::vector<Measurement>& theirs = entrants_[against].samples;
  std::vector<double> log_ratios(std::min(ours.size(), theirs.size()));
  for (size_t i = 0; i < log_ratios.size(); ++i)
    log_ratios[i] = log_cost(ours[i], objective) - log_cost(theirs[i], objective);
  const auto [mean, low, high] = trimmed_mean(std::move(log_ratios), confidence);
  return {1 - std::exp(mean), 1 - std::exp(high), 1 - std::exp(low)};
}

Estimate Race::gain(size_t entrant, size_t against, double confidence) const {
  return saving(entrant, against, objective_, confidence);
}

Effect Race::effect(size_t entrant, size_t against) const {
  const size_t rounds = entrants_[entrant].samples.size();
  if (rounds < kFewestSamples) return {};
  Effect effect{Verdict::None, rounds, gain(entrant, against, kConfidence),
                saving(entrant, against, {Objective::Kind::Inference}, kConfidence),
                saving(entrant, against, {Objective::Kind::Compile}, kConfidence)};
  if (effect.gain.low > 0 && effect.gain.value >= kSmallestGain) effect.verdict = Verdict::Gain;
  if (effect.gain.high < 0 && effect.gain.value <= -kSmallestGain) effect.verdict = Verdict::Loss;
  return effect;
}

Estimate Race::cost(size_t entrant, const Objective& objective) const {
  std::vector<double> paces(rounds());
  std::vector<double> leads(rounds());
  for (size_t round = 0; round < rounds(); ++round) {
    for (const Entrant& each : entrants_)
      paces[round] += log_cost(each.samples[round], objective) / static_cast<double>(entrants_.size());
    leads[round] = log_cost(entrants_[entrant].samples[round], objective) - paces[round];
  }
  const double pace = trimmed_mean(std::move(paces), kConfidence).value;
  const auto [mean, low, high] = trimmed_mean(std::move(leads), kConfidence);
  return {std::exp(pace + mean), std::exp(pace + low), std::exp(pace + high)};
}

}  // namespace graphopt::tools
