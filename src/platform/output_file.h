#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>

#include "platform/staged_file.h"

// The one way to write a file that the user names. save_file() in <graphopt/output_files.h> has its promises.

namespace graphopt {

/// Where a path leads, and how that is written.
struct Destination {
  enum class Way : uint8_t {
    Rename,   ///< A new file takes the name.
    InPlace,  ///< The file has other hard links, or its folder takes no new one.
    Stream,   ///< A device, a pipe, or one of the process's descriptors, such as /dev/stdout.
  };

  /// Refuses a path that cannot be written.
  explicit Destination(const std::string& path);

  std::filesystem::path file;  ///< With its symbolic links followed.
  Way way = Way::Rename;
  std::optional<int> descriptor;
};

/// Two steps, for an output that has to appear together with another. Nothing changes before commit().
class OutputFile {
 public:
  /// The parts must outlive it.
  OutputFile(const std::string& path, FileParts parts);

  void commit();

 private:
  int write_in_place() const;
  int write_to_stream() const;

  std::string path_;
  FileParts parts_;
  Destination destination_;
  std::optional<StagedFile> staged_;
};

inline void write_output(const std::string& path, FileParts parts) { OutputFile(path, parts).commit(); }

inline void write_output(const std::string& path, std::initializer_list<std::string_view> parts) {
  write_output(path, FileParts(parts));
}

}  // namespace graphopt
