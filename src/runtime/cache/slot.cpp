#include "runtime/cache/slot.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <vector>

#include "support/format.h"

namespace graphopt::runtime::cache {
namespace {

namespace fs = std::filesystem;
using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

constexpr size_t kMaxNameLength = 48;
constexpr std::chrono::hours kLongestWrite{1};

/// The working directory may change while a session lives.
fs::path anchored(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  return error ? fs::path(path) : absolute;
}

std::string prefix_for(const std::string& model_path) {
  const fs::path path = anchored(model_path).lexically_normal();
  std::string name = path.stem().string().substr(0, kMaxNameLength);
  const auto is_plain = [](char c) {
    return (c >= '0' && c <= '9') || ((c | ' ') >= 'a' && (c | ' ') <= 'z');
  };
  std::ranges::replace_if(name, std::not_fn(is_plain), '_');
  return text("{}-{:016x}-", name, digest_of(path.native()).low);
}

Time last_use(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {};
  const auto time = [](timespec stamp) {
    return Time(std::chrono::seconds(stamp.tv_sec) + std::chrono::nanoseconds(stamp.tv_nsec));
  };
  return std::max(time(status.st_atim), time(status.st_mtim));
}

}  // namespace

Slot::Slot(const std::string& folder, const std::optional<std::string>& model_path, Digest contents,
           Digest key)
    : folder_(anchored(folder)),
      model_prefix_(model_path ? prefix_for(*model_path) : text("memory-{:016x}-", contents.low)),
      name_(text("{}{:016x}.model", model_prefix_, key.low)) {}

// Most file systems update the access time by themselves only once a day.
void Slot::mark_used() const {
  constexpr std::array<timespec, 2> kAccessedNow{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  ::utimensat(AT_FDCWD, file().c_str(), kAccessedNow.data(), 0);
}

void Slot::make_room() const {
  make_folder(folder_);
  std::error_code ignored;
  std::vector<std::pair<Time, fs::path>> others;
  for (fs::directory_iterator next(folder_, ignored), end; next != end; next.increment(ignored)) {
    const std::string name = next->path().filename();
    if (!name.starts_with(model_prefix_) || name == name_) continue;
    if (name.ends_with(".model")) others.emplace_back(last_use(*next), *next);
    if (name.ends_with(kUnfinishedSuffix) &&
        last_use(*next) + kLongestWrite < std::chrono::system_clock::now())
      fs::remove(*next, ignored);
  }
  std::ranges::sort(others);
  for (size_t i = 0; i + kMaxEntries <= others.size(); ++i) fs::remove(others[i].second, ignored);
}

}  // namespace graphopt::runtime::cache
