#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

// Control groups, of both versions. `root` stands for the file system's root.

namespace graphopt {

/// The folders of the process's cgroup and its ancestors, for a controller such as "cpu".
std::vector<std::string> cgroup_folders(std::string_view controller, const std::string& root);

/// One of a cgroup's files, to read numbers from.
std::ifstream open_cgroup_file(const std::string& folder, std::string_view name);

/// The bytes that the process's cgroup and its ancestors allow, with their share of the machine's `swap`.
/// UINT64_MAX if they set no limit.
uint64_t cgroup_memory_limit(uint64_t swap, const std::string& root = "");

}  // namespace graphopt
