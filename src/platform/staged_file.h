#pragma once

#include <filesystem>
#include <string>

#include "platform/descriptor.h"

namespace graphopt {

/// The folder that holds a file, also where its path names none.
std::filesystem::path folder_of(const std::filesystem::path& file);

/// A file that is whole and on the disk before it gets its name. Until then it has none, so not even a killed
/// process leaves it behind; only on a file system without O_TMPFILE does it need a temporary one.
class StagedFile {
 public:
  /// It takes the owner, mode and access list of the file `like`, if there is one.
  StagedFile(std::filesystem::path path, FileParts parts, const std::filesystem::path& like);
  ~StagedFile() { discard(); }
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  // These give the file its name, and return 0 or the error number.

  /// Atomically replaces any file that has the name.
  int replace();

  /// EEXIST if another file has that name.
  int create();

 private:
  template <class Make>
  int take_temporary_name(const Make& make);

  int link_as(const std::filesystem::path& name) const;
  void discard();

  std::filesystem::path path_;
  std::filesystem::path folder_;
  std::filesystem::path temporary_;  ///< Empty while it has no name, and once it has its own.
  Descriptor descriptor_;
};

}  // namespace graphopt
