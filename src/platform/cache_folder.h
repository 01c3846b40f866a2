#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// A folder that keeps the most recently used of some files.

namespace graphopt {

/// Empty if the folder cannot be read. Unlike a directory_iterator, it survives a failed allocation.
std::vector<std::filesystem::path> files_in_folder(const std::filesystem::path& folder);

/// Makes a file the most recently used.
void mark_used(const std::filesystem::path& file);

/// A short text that is kept with a file, as an extended attribute. Empty if none was set, or none could be.
std::string attribute_of(const std::filesystem::path& file);
void set_attribute(const std::filesystem::path& file, std::string_view value);

/// The files that a new one may evict. Their names differ from its name only in the digest between this
/// prefix and the extension.
struct EvictionSet {
  std::string_view prefix;
  size_t most;  ///< Counting the new file.
};

/// Makes the file's folder. If it is allowed to, removes the least recently used files of the set, and the
/// unfinished files of killed writers.
void make_room_for(const std::filesystem::path& file, EvictionSet set);

/// Removes the files that a cache has made, and then the folder if it is empty.
void remove_cache_folder(const std::filesystem::path& folder);

}  // namespace graphopt
