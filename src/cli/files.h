#pragma once

#include <string>
#include <string_view>

namespace graphopt::cli {

// Failures are Errors that name the path.

/// Creates the folder and its parents, unless it exists.
void create_folder(const std::string& path);

bool path_exists(const std::string& path);

/// Whether it is a regular file that is not empty.
bool has_contents(const std::string& path);

bool is_same_file(const std::string& first, const std::string& second);

/// In any letter case. `extension` is in lower case, with its dot.
bool has_extension(std::string_view path, std::string_view extension);

/// "FOLDER/NAME".
std::string path_in(std::string_view folder, std::string_view name);

}  // namespace graphopt::cli
