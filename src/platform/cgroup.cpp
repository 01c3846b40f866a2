#include "platform/cgroup.h"

#include <algorithm>

#include "base/format.h"

namespace graphopt {

std::vector<std::string> cgroup_folders(std::string_view controller, const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // ID:CONTROLLERS:PATH
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && text(",{},", controllers).find(text(",{},", controller)) == std::string::npos)
      continue;

    const std::string mount = root + "/sys/fs/cgroup" + (controllers.empty() ? "" : text("/{}", controller));
    std::string path = line.substr(second + 1) + "/";
    for (size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      folders.push_back(mount + path);
    }
  }
  return folders;
}

std::ifstream open_cgroup_file(const std::string& folder, std::string_view name) {
  std::ifstream file(text("{}/{}", folder, name));
  file.imbue(std::locale::classic());  // The host's may take a space for part of a number.
  return file;
}

// For no limit version 2 writes "max", and version 1 a number just below 2^63.
uint64_t cgroup_memory_limit(uint64_t swap, const std::string& root) {
  constexpr uint64_t kUnlimited = uint64_t{1} << 62;
  uint64_t memory = kUnlimited;
  uint64_t together = kUnlimited;
  for (const std::string& folder : cgroup_folders("memory", root)) {
    const auto lower = [&](uint64_t& limit, std::string_view name) {
      if (uint64_t bytes = 0; open_cgroup_file(folder, name) >> bytes) limit = std::min(limit, bytes);
    };
    lower(memory, "memory.max");
    lower(swap, "memory.swap.max");
    lower(memory, "memory.limit_in_bytes");
    lower(together, "memory.memsw.limit_in_bytes");
  }
  const uint64_t limit = std::min(memory + swap, together);
  return limit < kUnlimited ? limit : UINT64_MAX;
}

}  // namespace graphopt
