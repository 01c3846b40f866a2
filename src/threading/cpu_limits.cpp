#include "threading/cpu_limits.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <thread>
#include <vector>

#include "base/format.h"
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

/// Those of the calling thread's affinity mask, or all if that cannot be read.
cpu_set_t affinity_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return mask;
  CPU_ZERO(&mask);
  for (unsigned i = 0; i < std::thread::hardware_concurrency(); ++i) CPU_SET(i, &mask);
  return mask;
}

int within_quota(int threads) { return std::clamp(threads, 1, cgroup_cpu_quota().value_or(kMaxThreads)); }

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> smallest;
  for (const std::string& folder : cgroup_folders("cpu", root)) {
    if (const auto quota = quota_in(folder)) smallest = std::min(*quota, smallest.value_or(*quota));
  }
  return smallest;
}

int count_cores(std::span<const int> processors, const std::string& root) {
  std::set<std::string> cores;  // Siblings have the same list.
  for (const int processor : processors) {
    std::ifstream file(
        text("{}/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", root, processor));
    std::string siblings;
    std::getline(file, siblings);
    cores.insert(siblings.empty() ? text("{}", processor) : siblings);
  }
  return static_cast<int>(cores.size());
}

int usable_processors() {
  const cpu_set_t mask = affinity_mask();
  return within_quota(CPU_COUNT(&mask));
}

int usable_threads() {
  // Reading a file for each processor would slow every load.
  thread_local cpu_set_t counted{};
  thread_local int cores = 0;
  if (const cpu_set_t mask = affinity_mask(); !CPU_EQUAL(&mask, &counted)) {
    std::vector<int> processors;
    for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
      if (CPU_ISSET(processor, &mask)) processors.push_back(processor);
    }
    cores = count_cores(processors);
    counted = mask;
  }
  return within_quota(cores);
}

}  // namespace graphopt
