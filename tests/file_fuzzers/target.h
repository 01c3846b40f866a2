#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace graphopt::fuzz {

/// One reader of files. Whatever the bytes are, it must work or throw an Error that names their fault.
struct Target {
  std::string_view name;
  void (*consume)(std::string_view bytes);

  /// Valid files of our own, to start from.
  std::vector<std::string> (*seeds)();

  /// Returns the Error's message, or nothing if there was none. Any other exception is a find, and so is an
  /// Error that blames graphopt.
  std::string refusal_of(std::string_view bytes) const;
};

extern const Target kImporter;
extern const Target kTextIr;
extern const Target kNpy;
extern const Target kNpz;
extern const Target kImage;
extern const Target kOptionsFile;
extern const Target kCache;
extern const Target kCompiledFile;

std::span<const Target* const> targets();

/// A path in a folder that this process has to itself.
std::string scratch(std::string_view name);

/// The contents of the files of that extension, in and below a folder of tests/.
std::vector<std::string> files_in(std::string_view folder, std::string_view extension);

}  // namespace graphopt::fuzz
