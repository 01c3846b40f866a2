#pragma once

#include <graphopt/export.h>

#include <string>
#include <string_view>

namespace graphopt {

/// Escapes control characters and broken UTF-8, which a model's names may hold and a terminal would obey.
GRAPHOPT_API std::string printable(std::string_view text);

}  // namespace graphopt
