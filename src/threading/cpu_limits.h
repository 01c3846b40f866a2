#pragma once

#include <optional>
#include <string>

namespace graphopt {

/// The threads that this process can keep busy: the fewer of what its affinity mask and its cgroup allow.
int usable_threads();

/// The smallest CPU quota of the process's cgroup and its ancestors, in whole processors, rounded up.
/// `root` stands for the file system's root.
std::optional<int> cgroup_cpu_quota(const std::string& root = "");

}  // namespace graphopt
