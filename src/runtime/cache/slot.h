#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/hash.h"

namespace graphopt::runtime::cache {

/// For one model, the least recently used entries beyond these are removed.
inline constexpr size_t kMaxEntries = 8;

/// An entry's place in the cache folder: the file NAME-MODEL-KEY.model, where MODEL stands for the model's
/// path and KEY for the options that it is compiled with. So a changed model takes its predecessor's place.
/// Its supplements are NAME-MODEL-KEY-DIGEST.forms.
class Slot {
 public:
  /// A model from memory has no path, and goes by its `contents`.
  Slot(const std::string& folder, const std::optional<std::string>& model_path, Digest contents, Digest key);

  std::string file() const { return folder_ / (stem_ + ".model"); }
  std::string supplement(Digest identity) const;

  /// Those that there are, the largest first.
  std::vector<std::string> supplements() const;

  /// Puts off its removal.
  void mark_used() const;

  /// Makes the folder. Removes, if it may, this entry's supplements, the model's surplus entries with theirs,
  /// and what killed writers have left.
  void make_room() const;

 private:
  std::vector<std::filesystem::path> supplements_of(const std::string& prefix) const;

  std::filesystem::path folder_;
  std::string model_prefix_;
  std::string stem_;
};

}  // namespace graphopt::runtime::cache
