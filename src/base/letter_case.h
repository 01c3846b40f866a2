#pragma once

#include <string>
#include <string_view>

// UTF-8, letter by letter, whatever the process's locale. Bytes that are no UTF-8 stay as they are.

namespace graphopt {

std::string to_lower(std::string_view utf8);
std::string to_upper(std::string_view utf8);

}  // namespace graphopt
