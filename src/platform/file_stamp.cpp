#include "platform/file_stamp.h"

#include <sys/stat.h>

#include "base/fail.h"

namespace graphopt {

FileStamp::FileStamp(const InputFile& file) {
  struct stat status{};
  if (::fstat(file.descriptor(), &status) != 0 || std::cmp_not_equal(status.st_size, file.size()))
    fail_for_change(file.path());
  inode_ = status.st_ino;
  size_ = status.st_size;
  seconds_ = status.st_mtim.tv_sec;
  nanoseconds_ = status.st_mtim.tv_nsec;
}

void FileStamp::check(const InputFile& file) const {
  if (FileStamp(file) != *this) fail_for_change(file.path());
}

void fail_for_change(const std::string& path) {
  fail(ErrorCode::FileError, "{} changed while it was read; load it again", quote(path));
}

}  // namespace graphopt
