#include "files.h"

#include <fmt/format.h>
#include <graphopt/error.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <system_error>

namespace graphopt::cli {

void create_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    throw Error(ErrorCode::FileError,
                fmt::format("cannot create the folder {:?}: {}", path, error.message()));
  }
}

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool has_contents(const std::string& path) {
  std::error_code error;
  return std::filesystem::file_size(path, error) > 0 && !error;
}

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return std::filesystem::equivalent(first, second, ignored);
}

bool has_extension(std::string_view path, std::string_view extension) {
  const auto to_lower = [](unsigned char letter) { return std::tolower(letter); };
  return path.size() >= extension.size() &&
         std::ranges::equal(path.substr(path.size() - extension.size()), extension, {}, to_lower);
}

std::string path_in(std::string_view folder, std::string_view name) {
  return std::filesystem::path(folder) / name;
}

}  // namespace graphopt::cli
