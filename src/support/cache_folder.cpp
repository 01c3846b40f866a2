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

bool is_digest(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// Whether `name` is `ours` with another digest after the prefix. The folder may hold a user's files too.
bool is_rival(std::string_view name, const fs::path& ours, std::string_view prefix) {
  const size_t stem = ours.stem().native().size();
  return name.size() == ours.native().size() && name.starts_with(prefix) &&
         name.ends_with(ours.extension().native()) &&
         is_digest(name.substr(prefix.size(), stem - prefix.size()));
}

bool holds_digest(std::string_view name) {
  constexpr size_t kShortestDigest = 16;
  for (; name.size() >= kShortestDigest; name.remove_prefix(1)) {
    if (is_digest(name.substr(0, kShortestDigest))) return true;
  }
  return false;
}

}  // namespace

// Most file systems update the access time by themselves only once a day.
void mark_used(const fs::path& file) {
  constexpr std::array<timespec, 2> kAccessedNow{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  ::utimensat(AT_FDCWD, file.c_str(), kAccessedNow.data(), 0);
}

void make_room_for(const fs::path& file, Rivals rivals) {
  make_folder(file.parent_path());
  const fs::path ours = file.filename();
  std::error_code ignored;
  std::vector<std::pair<Time, fs::path>> others;
  for (fs::directory_iterator next(file.parent_path(), ignored), end; next != end; next.increment(ignored)) {
    const fs::path name = next->path().filename();
    if (name != ours && is_rival(name.native(), ours, rivals.prefix))
      others.emplace_back(last_use(*next), *next);
    if (name.extension() == kUnfinishedSuffix && is_rival(name.stem().stem().native(), ours, rivals.prefix) &&
        last_use(*next) + kLongestWrite < std::chrono::system_clock::now())
      fs::remove(*next, ignored);
  }
  std::ranges::sort(others);
  for (size_t i = 0; i + rivals.most <= others.size(); ++i) fs::remove(others[i].second, ignored);
}

void remove_cache_folder(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return;
  for (fs::directory_iterator next(folder, ignored), end; next != end; next.increment(ignored)) {
    const std::string name = next->path().filename();
    if (name == "kernels" || holds_digest(name)) remove_cache_folder(*next);
    if (name == "tuning.lock" || holds_digest(name)) fs::remove(*next, ignored);
  }
  fs::remove(folder, ignored);
}

}  // namespace graphopt
