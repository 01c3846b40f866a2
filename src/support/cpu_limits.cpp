#include "support/cpu_limits.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include "support/sizes.h"
#include "support/workers.h"

namespace graphopt {
namespace {

/// Version 2 writes "QUOTA PERIOD" or "max PERIOD" in one file; version 1 has two, and -1 for no quota.
std::optional<int> quota_in(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  const auto open = [&](const char* name) {
    std::ifstream file(folder + name);
    file.imbue(std::locale::classic());  // The host's may take a space for part of a number.
    return file;
  };
  if (!(open("/cpu.max") >> quota >> period)) {
    open("/cpu.cfs_quota_us") >> quota;
    open("/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), kMaxThreads));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> smallest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // ID:CONTROLLERS:PATH
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    std::string path = line.substr(second + 1) + "/";
    for (size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      if (const auto quota = quota_in(mount + path)) smallest = std::min(*quota, smallest.value_or(*quota));
    }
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
