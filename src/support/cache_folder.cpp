#include "support/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include "support/file.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;
using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

constexpr std::chrono::hours kLongestWrite{1};

Time last_use(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {};
  const auto time = [](timespec stamp) {
    return Time(std::chrono::seconds(stamp.tv_sec) + std::chrono::nanoseconds(stamp.tv_nsec));
  };
  return std::max(time(status.st_atim), time(status.st_mtim));
}

}  // namespace

// Most file systems update the access time by themselves only once a day.
void mark_used(const fs::path& file) {
  constexpr std::array<timespec, 2> kAccessedNow{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  ::utimensat(AT_FDCWD, file.c_str(), kAccessedNow.data(), 0);
}

void make_room_for(const fs::path& file, Rivals rivals) {
  make_folder(file.parent_path());
  std::error_code ignored;
  std::vector<std::pair<Time, fs::path>> others;
  for (fs::directory_iterator next(file.parent_path(), ignored), end; next != end; next.increment(ignored)) {
    const fs::path name = next->path().filename();
    if (!name.native().starts_with(rivals.prefix) || name == file.filename()) continue;
    if (name.extension() == file.extension()) others.emplace_back(last_use(*next), *next);
    if (name.extension() == kUnfinishedSuffix &&
        last_use(*next) + kLongestWrite < std::chrono::system_clock::now())
      fs::remove(*next, ignored);
  }
  std::ranges::sort(others);
  for (size_t i = 0; i + rivals.most <= others.size(); ++i) fs::remove(others[i].second, ignored);
}

}  // namespace graphopt
