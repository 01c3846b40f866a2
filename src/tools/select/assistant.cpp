#include "tools/select/assistant.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"

namespace graphopt::tools {

std::string key_of(const Setting& setting) {
  return text("{:016x}", digest_of(text("{}:{}", join(setting.passes, ","), setting.is_tuned)).low);
}

void Assistant::pause() {
  if (options_.cancel != nullptr && *options_.cancel)
    fail(ErrorCode::Cancelled, "the selection was cancelled");
  const double now = laboratory_.seconds();
  const double budget = options_.seconds.value_or(INFINITY);
  // However small the budget is, each attempt gets a little further.
  if (std::exchange(has_worked_, true) && std::isfinite(share_) && now >= share_ * budget) throw OutOfTime();
  if (!options_.progress) return;
  constexpr size_t kFewestToGoBy = 4;
  const double per_sample = now / static_cast<double>(std::max(measured_, kFewestToGoBy));
  const double left = per_sample * static_cast<double>(std::max(samples_left_, kFewestToGoBy));
  options_.progress({activity_, now, std::min(left, std::max(budget - now, 0.0))});
}

Examination Assistant::examine(const Setting& setting) {
  const std::string key = key_of(setting);
  std::optional<Examination> found = journal_.examination(key);
  if (!found) {
    pause();
    journal_.add(key, found.emplace(laboratory_.examine(setting)));
  }
  plans_.insert(found->plan);
  return *std::move(found);
}

Measurement Assistant::measure(const std::string& race, size_t round, const Setting& setting, bool runs) {
  const std::string key = text("{} {} {}", race, round, key_of(setting));
  samples_left_ -= std::min<size_t>(samples_left_, 1);
  std::optional<Measurement> sample = journal_.sample(key);
  if (!sample) {
    pause();
    journal_.add(key, sample.emplace(laboratory_.measure(setting, round, runs)));
    ++measured_;
  }
  used_.insert(key);
  return *sample;
}

bool Assistant::tune(const Setting& setting) {
  return laboratory_.tune(setting, [&] { pause(); });
}

void Assistant::begin(std::string activity, size_t samples_left) {
  activity_ = std::move(activity);
  samples_left_ = samples_left;
}

void Assistant::count_into(Selection& selection) const {
  selection.seconds = laboratory_.seconds();
  selection.plans = plans_.size();
  selection.measurements = used_.size();
  selection.resumed = used_.size() - measured_;
}

}  // namespace graphopt::tools
