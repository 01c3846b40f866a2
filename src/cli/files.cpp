#include "files.h"

#include <fmt/format.h>
#include <graphopt/error.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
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

void write_text_file(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << text << std::flush;
  if (!file) {
    throw Error(ErrorCode::FileError,
                fmt::format("cannot write {:?}: {}", path, std::generic_category().message(errno)));
  }
}

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

std::string path_in(std::string_view folder, std::string_view name) {
  return std::filesystem::path(folder) / name;
}

}  // namespace graphopt::cli
