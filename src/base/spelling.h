#pragma once

#include <span>
#include <string>
#include <string_view>

namespace graphopt {

bool equal_ignoring_case(std::string_view a, std::string_view b);

/// The candidate that takes the fewest edits to reach from `name`, ignoring case.
std::string nearest(std::string_view name, std::span<const std::string> candidates);

}  // namespace graphopt
