#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

// A folder that keeps the most recently used of some files.

namespace graphopt {

/// Nothing if it cannot be read. Unlike a directory_iterator, it survives a failed allocation.
std::vector<std::filesystem::path> files_in_folder(const std::filesystem::path& folder);

/// Puts off a file's removal.
void mark_used(const std::filesystem::path& file);

/// The files that compete with a new one: those whose names differ from its own in the digest alone, which
/// lies between this prefix and the extension.
struct Rivals {
  std::string_view prefix;
  size_t most;  ///< With the new one.
};

/// Makes the file's folder. Removes the surplus rivals and what their killed writers have left, if it may.
void make_room_for(const std::filesystem::path& file, Rivals rivals);

/// Removes the files that a cache names, and the folder if nothing else is in it.
void remove_cache_folder(const std::filesystem::path& folder);

}  // namespace graphopt
