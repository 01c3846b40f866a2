#pragma once

#include <cstdint>
#include <string>

#include "platform/file.h"

namespace graphopt {

/// Shows whether a file was written or replaced between two reads, which would then mix two versions.
class FileStamp {
 public:
  explicit FileStamp(const InputFile& file);

  /// Throws a FileError unless `file` is the stamped file, unchanged.
  void check(const InputFile& file) const;

 private:
  friend bool operator==(const FileStamp&, const FileStamp&) = default;

  uint64_t inode_ = 0;
  int64_t size_ = 0;
  int64_t seconds_ = 0;
  int64_t nanoseconds_ = 0;
};

[[noreturn]] void fail_for_change(const std::string& path);

}  // namespace graphopt
