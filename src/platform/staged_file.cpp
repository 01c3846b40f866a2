#include "platform/staged_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <tuple>

#include "base/format.h"
#include "platform/file.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;

constexpr const char* kOwnDescriptors = "/proc/self/fd";

int error_of(int result) { return result == 0 ? 0 : errno; }

/// Copies the owner, mode and access list, as far as this process and the file system allow.
void copy_access(const fs::path& from, const struct stat& status, int to) {
  if (::fchown(to, status.st_uid, status.st_gid) != 0)
    std::ignore = ::fchown(to, static_cast<uid_t>(-1), status.st_gid);
  ::fchmod(to, status.st_mode & ALLPERMS);

  constexpr const char* kAccessList = "system.posix_acl_access";
  std::array<char, 4096> list{};
  if (const ssize_t size = ::getxattr(from.c_str(), kAccessList, list.data(), list.size()); size > 0) {
    ::fsetxattr(to, kAccessList, list.data(), size, 0);
  } else {
    ::fremovexattr(to, kAccessList);  // One that the folder handed down.
  }
}

/// Makes a new name outlast a power cut. A folder that cannot be read cannot be synced.
void sync_folder(const fs::path& folder) {
  if (const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)); opened)
    opened.sync();
}

}  // namespace

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

// It retries, because processes in different containers can have the same ID.
template <class Make>
int StagedFile::take_temporary_name(const Make& make) {
  constexpr size_t kLongestStem = 200;  // With the rest it fits in NAME_MAX.
  static std::atomic<uint64_t> serial{0};
  for (;;) {
    fs::path name = folder_ / text("{}.{}-{}{}", path_.filename().native().substr(0, kLongestStem),
                                   ::getpid(), serial++, kUnfinishedSuffix);
    const int error = make(name);
    if (error == 0) temporary_ = std::move(name);
    if (error != EEXIST) return error;
  }
}

StagedFile::StagedFile(fs::path path, FileParts parts, const fs::path& like)
    : path_(std::move(path)), folder_(folder_of(path_)) {
  struct stat model{};
  const bool has_model = ::stat(like.c_str(), &model) == 0 && S_ISREG(model.st_mode);
  const auto open = [&](const fs::path& name, int flags) {
    const int number = ::open(name.c_str(), flags | O_WRONLY | O_CLOEXEC, has_model ? 0600 : 0666);
    if (number < 0) return errno;
    descriptor_ = Descriptor(number);
    return 0;
  };
  // Only /proc can give a name to a file that has none.
  int error = ::access(kOwnDescriptors, F_OK) == 0 ? open(folder_, O_TMPFILE) : ENOTSUP;
  if (error != 0)
    error = take_temporary_name([&](const fs::path& name) { return open(name, O_CREAT | O_EXCL); });
  if (error == 0) error = descriptor_.write(parts);
  if (error == 0 && has_model) copy_access(like, model, descriptor_.number());
  if (error == 0) error = descriptor_.sync();
  if (error != 0) {
    discard();
    fail_to("write", path_, error);
  }
}

int StagedFile::replace() {
  if (temporary_.empty()) {
    if (const int error = create(); error != EEXIST) return error;
    // No system call replaces a file with an unnamed one.
    if (const int error = take_temporary_name([&](const fs::path& name) { return link_as(name); }))
      return error;
  }
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) return errno;
  temporary_.clear();
  sync_folder(folder_);
  return 0;
}

int StagedFile::create() {
  if (!temporary_.empty()) {
    // Such a file system may have no hard links either, so an empty file claims the name.
    if (!Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) return errno;
    return replace();
  }
  const int error = link_as(path_);
  if (error == 0) sync_folder(folder_);
  return error;
}

int StagedFile::link_as(const fs::path& name) const {
  const std::string unnamed = text("{}/{}", kOwnDescriptors, descriptor_.number());
  return error_of(::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW));
}

void StagedFile::discard() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  temporary_.clear();
}

}  // namespace graphopt
