#pragma once

#include <cstddef>
#include <string>

namespace graphopt::tools {

/// "0.042 ms", "12.3 ms".
std::string in_milliseconds(double milliseconds);

/// "512 B", "12.1 MiB".
std::string in_bytes(size_t bytes);

}  // namespace graphopt::tools
