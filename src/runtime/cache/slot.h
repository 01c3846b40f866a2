#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

#include "support/hash.h"

namespace graphopt::runtime::cache {

/// For one model, the least recently used entries beyond these are removed.
inline constexpr size_t kMaxEntries = 8;

/// An entry's place in the cache folder: the file NAME-MODEL-KEY.model, where MODEL stands for the model's
/// path and KEY for the options that it is compiled with. So a changed model takes its predecessor's place.
class Slot {
 public:
  /// A model from memory has no path, and goes by its `contents`.
  Slot(const std::string& folder, const std::optional<std::string>& model_path, Digest contents, Digest key);

  std::string file() const { return folder_ / name_; }

  /// Puts off its removal.
  void mark_used() const;

  /// Makes the folder. Removes the model's surplus entries and what killed writers have left, if it may.
  void make_room() const;

 private:
  std::filesystem::path folder_;
  std::string model_prefix_;
  std::string name_;
};

}  // namespace graphopt::runtime::cache
