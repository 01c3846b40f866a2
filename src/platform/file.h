#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace graphopt {

/// A regular file, open for reading. Every failure is a FileError that names the path.
class InputFile {
 public:
  explicit InputFile(std::string path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  int descriptor() const { return descriptor_; }

  /// Reads exactly `count` bytes.
  void read(uint64_t offset, void* destination, size_t count) const;

  /// The first `limit` bytes, or all of a shorter file.
  std::string head(size_t limit) const;

 private:
  std::string path_;
  int descriptor_;
  uint64_t size_ = 0;
};

std::string read_file(const std::string& path);

/// Ends the name that a file has until it replaces another. Only a file system without O_TMPFILE shows that
/// name while the file is written.
inline constexpr std::string_view kUnfinishedSuffix = ".part";

/// Writes the parts to a new file, syncs it and renames it, so that `path` is never half written. Of several
/// threads or processes that write at once, one wins, and a reader keeps the file that it opened. This is for
/// our own files, such as the cache's; one that the user names goes through platform/output_file.h.
void write_file(const std::string& path, std::span<const std::string_view> parts);

inline void write_file(const std::string& path, std::initializer_list<std::string_view> parts) {
  write_file(path, std::span(parts));
}

/// Keeps other threads and processes that lock the same path waiting. The file is made if it is missing.
class FileLock {
 public:
  explicit FileLock(const std::string& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

/// A path that keeps its meaning when the working directory changes. An empty one stays empty.
std::string anchored(const std::string& path);

/// Makes a folder and its parents, where they are missing.
void make_folder(const std::string& path);

}  // namespace graphopt
