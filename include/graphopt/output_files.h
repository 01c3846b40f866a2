#pragma once

#include <graphopt/export.h>
#include <graphopt/options.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

namespace graphopt {

/// Writes a file as every function of the library does. It appears whole or not at all, and is on the disk
/// when the call returns. A file that it replaces keeps its mode and, where that is allowed, its owner, and
/// a symbolic link is followed. A device or a pipe is written to, and a file with several hard links is
/// overwritten in place so that it keeps them.
GRAPHOPT_API void save_file(const std::string& path, std::string_view bytes);

/// As SessionOptions::save(), but an options file that exists keeps its comments, and its own words for each
/// option that stays the same. Any other file that is not empty is refused.
GRAPHOPT_API void update_options_file(const std::string& path, const SessionOptions& options);

/// The files of one job. Naming them before the work begins refuses an output that would replace an input or
/// another output, under any of its names. They may be named in any order.
class GRAPHOPT_API JobFiles {
 public:
  void add_input(const std::string& path);

  /// The model's file, and those of its external data.
  void add_model(const std::string& path, const SessionOptions& options = {});

  /// Also refuses a path that cannot be written. Its folder must exist.
  void add_output(const std::string& path);

 private:
  /// A device and an inode. For a file that is still to be made they are its folder's, with its name.
  using Identity = std::tuple<uint64_t, uint64_t, std::string>;

  std::map<Identity, std::string> inputs_;  ///< What a refusal calls each.
  std::map<Identity, std::string> outputs_;
};

}  // namespace graphopt
