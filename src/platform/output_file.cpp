#include "platform/output_file.h"

#include <fcntl.h>
#include <graphopt/output_files.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cerrno>
#include <charconv>

#include "base/fail.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;

/// N for /proc/self/fd/N, under any name of that folder.
std::optional<int> descriptor_named(const fs::path& path) {
  const std::string name = path.filename();
  int number = 0;
  if (name.empty() ||
      std::from_chars(name.data(), name.data() + name.size(), number).ptr != name.data() + name.size())
    return std::nullopt;
  std::error_code missing;
  const fs::path folder = fs::canonical(folder_of(path), missing);
  return !missing && folder == fs::canonical("/proc/self/fd", missing) ? std::optional(number) : std::nullopt;
}

/// 0 or the error number.
int access_error(const fs::path& path, int rights) {
  return ::faccessat(AT_FDCWD, path.c_str(), rights, AT_EACCESS) == 0 ? 0 : errno;
}

}  // namespace

Destination::Destination(const std::string& path) : file(path) {
  const auto refuse = [&](int error) { fail_to("write", path, error); };
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (!exists && (errno != ENOENT || path.empty())) refuse(errno);  // Such as a loop of links.
  if (S_ISDIR(status.st_mode)) refuse(EISDIR);

  // A link may lead to a file that is still to be made. A descriptor is used as it is: opening its file anew
  // would undo a shell's `>>`.
  for (std::error_code no_link; !(descriptor = descriptor_named(file));) {
    const fs::path next = fs::read_symlink(file, no_link);
    if (no_link) break;
    file = file.parent_path() / next;
  }
  if (descriptor) {
    if (!exists || (::fcntl(*descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) refuse(EBADF);
    way = Way::Stream;
    return;
  }

  const int folder_error = access_error(folder_of(file), W_OK | X_OK);
  if (const int error = exists ? access_error(path, W_OK) : folder_error) refuse(error);
  if (exists && !S_ISREG(status.st_mode)) {
    way = Way::Stream;
  } else if (exists && (status.st_nlink > 1 || folder_error != 0)) {
    way = Way::InPlace;
  }
}

OutputFile::OutputFile(const std::string& path, FileParts parts)
    : path_(path), parts_(parts), destination_(path) {
  if (destination_.way == Destination::Way::Rename)
    staged_.emplace(destination_.file, parts, destination_.file);
}

void OutputFile::commit() {
  int error = staged_ ? staged_->replace() : 0;
  // A file that is mounted into a container cannot be replaced, nor can another user's in /tmp.
  if (destination_.way == Destination::Way::InPlace || error == EBUSY || error == EPERM) {
    staged_.reset();
    error = write_in_place();
  }
  if (destination_.way == Destination::Way::Stream) error = write_to_stream();
  if (error != 0) fail_to("write", path_, error);
}

// The room is secured before the first byte changes.
int OutputFile::write_in_place() const {
  const auto size = static_cast<off_t>(size_of(parts_));
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(size) > limit.rlim_cur)
    return EFBIG;
  const Descriptor file(::open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) return errno;
  if (::fallocate(file.number(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 && (errno == ENOSPC || errno == EDQUOT))
    return errno;
  if (const int error = file.write(parts_)) return error;
  return ::ftruncate(file.number(), size) == 0 ? file.sync() : errno;
}

int OutputFile::write_to_stream() const {
  const Descriptor stream(destination_.descriptor ? ::fcntl(*destination_.descriptor, F_DUPFD_CLOEXEC, 0)
                                                  : ::open(path_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
  return stream ? stream.write(parts_) : errno;
}

void save_file(const std::string& path, std::string_view bytes) {
  guarded([&] { write_output(path, {bytes}); });
}

}  // namespace graphopt
