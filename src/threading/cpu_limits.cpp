#include "threading/cpu_limits.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <thread>

#include "base/rounding.h"
#include "platform/cgroup.h"
#include "threading/workers.h"

namespace graphopt {
namespace {

/// Version 2 writes "QUOTA PERIOD" or "max PERIOD" in one file; version 1 has two, and -1 for no quota.
std::optional<int> quota_in(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(open_cgroup_file(folder, "cpu.max") >> quota >> period)) {
    open_cgroup_file(folder, "cpu.cfs_quota_us") >> quota;
    open_cgroup_file(folder, "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), kMaxThreads));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> smallest;
  for (const std::string& folder : cgroup_folders("cpu", root)) {
    if (const auto quota = quota_in(folder)) smallest = std::min(*quota, smallest.value_or(*quota));
  }
  return smallest;
}

int usable_threads() {
  cpu_set_t mask;
  const int allowed = sched_getaffinity(0, sizeof mask, &mask) == 0
                          ? CPU_COUNT(&mask)
                          : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(allowed, 1, cgroup_cpu_quota().value_or(kMaxThreads));
}

}  // namespace graphopt
