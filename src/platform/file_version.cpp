#include "platform/file_version.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "base/format.h"

namespace graphopt {

std::string file_version(const InputFile& file) {
  // A network's file system has another clock, and tmpfs ignores writes through a mapping. An overlay may lie
  // on either.
  constexpr std::array<uint32_t, 4> kTrusted{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                             F2FS_SUPER_MAGIC};
  struct statfs system{};
  struct stat status{};
  if (::fstatfs(file.descriptor(), &system) != 0 || ::fstat(file.descriptor(), &status) != 0 ||
      std::ranges::count(kTrusted, static_cast<uint32_t>(system.f_type)) == 0)
    return {};
  // A whole second is a coarse time, or the fixed one that every release of a reproducible disk image has.
  const timespec changed = status.st_ctim;
  const auto age = std::chrono::system_clock::now().time_since_epoch() -
                   (std::chrono::seconds(changed.tv_sec) + std::chrono::nanoseconds(changed.tv_nsec));
  if (changed.tv_nsec == 0 || age < std::chrono::seconds(1)) return {};
  return text("{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
              status.st_mtim.tv_nsec, changed.tv_sec, changed.tv_nsec);
}

std::string synced_file_version(const InputFile& file) {
  const std::string version = file_version(file);
  return !version.empty() && ::fdatasync(file.descriptor()) == 0 ? version : "";
}

}  // namespace graphopt
