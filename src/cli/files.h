#pragma once

#include <string>
#include <string_view>

namespace graphopt::cli {

// Failures are Errors that name the path.

/// Creates the folder and its parents, unless it exists.
void create_folder(const std::string& path);

void write_text_file(const std::string& path, std::string_view text);

bool path_exists(const std::string& path);

/// "FOLDER/NAME".
std::string path_in(std::string_view folder, std::string_view name);

}  // namespace graphopt::cli
