#pragma once

#include <optional>
#include <span>
#include <string>

namespace graphopt {

/// The logical processors that this process can keep busy: the fewer of what its affinity mask and its cgroup
/// allow.
int usable_processors();

/// The default thread count: as many, but only one for each core. SMT siblings share the units that a GEMM
/// keeps full.
int usable_threads();

/// To how many cores these logical processors belong. One whose siblings are unknown counts as a core.
int count_cores(std::span<const int> processors, const std::string& root = "");

/// The smallest CPU quota of the process's cgroup and its ancestors, in whole processors, rounded up.
/// `root` stands for the file system's root.
std::optional<int> cgroup_cpu_quota(const std::string& root = "");

}  // namespace graphopt
