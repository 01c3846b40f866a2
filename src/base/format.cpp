#include "base/format.h"

#include <fmt/format.h>

namespace graphopt {

std::string detail::format_text(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string quote(std::string_view name) { return fmt::format("{:?}", name); }

}  // namespace graphopt
