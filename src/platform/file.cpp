#include "platform/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "base/fail.h"
#include "platform/staged_file.h"

namespace graphopt {

// O_NONBLOCK keeps open() from waiting for the writer of a named pipe.
InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail_to("open", path_, errno);
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    ::close(descriptor_);
    fail(ErrorCode::FileError, "cannot read {}: it is {}", quote(path_),
         S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  size_ = status.st_size;
}

InputFile::~InputFile() { ::close(descriptor_); }

void InputFile::read(uint64_t offset, void* destination, size_t count) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got = ::pread(descriptor_, static_cast<char*>(destination) + done, count - done,
                                static_cast<off_t>(offset + done));
    if (got < 0 && errno != EINTR) fail_to("read", path_, errno);
    if (got == 0) {
      fail(ErrorCode::FileError, "cannot read {}: it ends before byte {}", quote(path_), offset + count);
    }
    if (got > 0) done += got;
  }
}

std::string InputFile::head(size_t limit) const {
  std::string bytes(std::min<uint64_t>(limit, size_), '\0');
  read(0, bytes.data(), bytes.size());
  return bytes;
}

std::string read_file(const std::string& path) {
  const InputFile file(path);
  return file.head(file.size());
}

void write_file(const std::string& path, std::span<const std::string_view> parts) {
  // Renaming would replace a device, such as /dev/null.
  if (std::error_code unknown; std::filesystem::is_other(path, unknown))
    fail(ErrorCode::FileError, "cannot write {}: it is not a regular file", quote(path));
  if (const int error = StagedFile(path, parts, path).replace()) fail_to("write", path, error);
}

FileLock::FileLock(const std::string& path)
    : descriptor_(::open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666)) {
  if (descriptor_ < 0) fail_to("lock", path, errno);
  // Where the file system has no locks, the work goes on without one.
  while (::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

FileLock::~FileLock() {
  ::flock(descriptor_, LOCK_UN);  // A child that was forked meanwhile would keep it otherwise.
  ::close(descriptor_);
}

std::string anchored(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  return error || path.empty() ? path : absolute.native();
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) fail_to("make the folder", path, error.value());
}

}  // namespace graphopt
