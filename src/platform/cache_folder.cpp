#include "platform/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <vector>

#include "platform/file.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;
using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

constexpr std::chrono::hours kLongestWrite{1};
constexpr const char* kAttributeName = "user.graphopt";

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
bool is_in_set(std::string_view name, const fs::path& ours, std::string_view prefix) {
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

std::vector<fs::path> files_in_folder(const fs::path& folder) {
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(::opendir(folder.c_str()), close);
  std::vector<fs::path> files;
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..")
      files.push_back(folder / name);
  }
  return files;
}

// Most file systems update the access time by themselves only once a day.
void mark_used(const fs::path& file) {
  constexpr std::array<timespec, 2> kAccessedNow{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  ::utimensat(AT_FDCWD, file.c_str(), kAccessedNow.data(), 0);
}

std::string attribute_of(const fs::path& file) {
  std::array<char, 256> value{};
  const ssize_t size = ::getxattr(file.c_str(), kAttributeName, value.data(), value.size());
  return {value.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

void set_attribute(const fs::path& file, std::string_view value) {
  ::setxattr(file.c_str(), kAttributeName, value.data(), value.size(), 0);
}

void make_room_for(const fs::path& file, EvictionSet set) {
  make_folder(file.parent_path());
  const fs::path ours = file.filename();
  std::error_code ignored;
  std::vector<std::pair<Time, fs::path>> others;
  for (const fs::path& each : files_in_folder(file.parent_path())) {
    const fs::path name = each.filename();
    if (name != ours && is_in_set(name.native(), ours, set.prefix)) others.emplace_back(last_use(each), each);
    if (name.extension() == kUnfinishedSuffix && is_in_set(name.stem().stem().native(), ours, set.prefix) &&
        last_use(each) + kLongestWrite < std::chrono::system_clock::now())
      fs::remove(each, ignored);
  }
  std::ranges::sort(others);
  for (size_t i = 0; i + set.most <= others.size(); ++i) fs::remove(others[i].second, ignored);
}

void remove_cache_folder(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return;
  for (const fs::path& each : files_in_folder(folder)) {
    const std::string name = each.filename();
    if (name == "kernels" || holds_digest(name)) remove_cache_folder(each);
    if (name == "tuning.lock" || holds_digest(name)) fs::remove(each, ignored);
  }
  fs::remove(folder, ignored);
}

}  // namespace graphopt
