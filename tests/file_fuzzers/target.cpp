#include "file_fuzzers/target.h"

#include <graphopt/error.h>

#include <array>
#include <filesystem>
#include <set>

#include "common/temporary_folder.h"
#include "platform/file.h"

namespace graphopt::fuzz {

std::string Target::refusal_of(std::string_view bytes) const {
  try {
    consume(bytes);
    return {};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Internal) throw;
    return error.what();
  }
}

std::span<const Target* const> targets() {
  static constexpr std::array kAll{&kImporter, &kTextIr,      &kNpy,   &kNpz,
                                   &kImage,    &kOptionsFile, &kCache, &kCompiledFile};
  return kAll;
}

std::string scratch(std::string_view name) {
  static const TemporaryFolder folder;
  return std::filesystem::path(folder.path()) / name;
}

std::vector<std::string> files_in(std::string_view folder, std::string_view extension) {
  namespace fs = std::filesystem;
  const std::set<fs::path> sorted(fs::recursive_directory_iterator(fs::path(GRAPHOPT_TESTS_DIR) / folder),
                                  {});
  std::vector<std::string> contents;
  for (const fs::path& file : sorted) {
    if (file.extension() == extension) contents.push_back(read_file(file));
  }
  return contents;
}

}  // namespace graphopt::fuzz
