#pragma once

#include <graphopt/export.h>

#include <string_view>

namespace graphopt {

/// The release of the loaded library, as "major.minor.patch".
GRAPHOPT_API std::string_view version() noexcept;

}  // namespace graphopt
