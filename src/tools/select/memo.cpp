#include "tools/select/memo.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"

namespace graphopt::tools {

std::string key_of(const Config& config) {
  return text("{:016x}", digest_of(text("{}:{}", join(config.passes, ","), config.is_tuned)).low);
}

void Memo::poll() {
  if (options_.cancel != nullptr && *options_.cancel)
    fail(ErrorCode::Cancelled, "the selection was cancelled");
  const double now = harness_.seconds();
  const double budget = options_.seconds.value_or(INFINITY);
  // However small the budget is, each attempt gets a little further.
  if (std::exchange(has_worked_, true) && std::isfinite(share_) && now >= share_ * budget) throw OutOfTime();
  if (!options_.progress) return;
  constexpr size_t kFewestForAnEstimate = 4;
  const double per_sample = now / static_cast<double>(std::max(measured_, kFewestForAnEstimate));
  const double left = per_sample * static_cast<double>(std::max(samples_left_, kFewestForAnEstimate));
  options_.progress({activity_, now, std::min(left, std::max(budget - now, 0.0))});
}

Analysis Memo::analyze(const Config& config) {
  const std::string key = key_of(config);
  std::optional<Analysis> found = checkpoint_.analysis(key);
  if (!found) {
    poll();
    checkpoint_.add(key, found.emplace(harness_.analyze(config)));
  }
  plans_.insert(found->plan);
  return *std::move(found);
}

Measurement Memo::measure(const std::string& benchmark, size_t round, const Config& config, bool runs) {
  const std::string key = text("{} {} {}", benchmark, round, key_of(config));
  samples_left_ -= std::min<size_t>(samples_left_, 1);
  std::optional<Measurement> sample = checkpoint_.sample(key);
  if (!sample) {
    poll();
    checkpoint_.add(key, sample.emplace(harness_.measure(config, round, runs)));
    ++measured_;
  }
  used_.insert(key);
  return *sample;
}

bool Memo::tune(const Config& config) {
  return harness_.tune(config, [&] { poll(); });
}

void Memo::begin(std::string activity, size_t samples_left) {
  activity_ = std::move(activity);
  samples_left_ = samples_left;
}

void Memo::count_into(Selection& selection) const {
  selection.seconds = harness_.seconds();
  selection.plans = plans_.size();
  selection.measurements = used_.size();
  selection.resumed = used_.size() - measured_;
}

}  // namespace graphopt::tools
