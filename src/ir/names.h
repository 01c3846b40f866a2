#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/format.h"

// How the text form writes names. Any name that is not plain goes in quotes.

namespace graphopt::ir {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool is_word_character(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/// Exporters put paths in the names of values.
inline bool is_value_name_character(char c) { return is_word_character(c) || c == '.' || c == '/'; }

inline std::string symbol_text(std::string_view name) {
  const bool plain = !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_word_character);
  return plain ? std::string(name) : quote(name);
}

inline std::string value_name_text(std::string_view name) {
  const bool plain = !name.empty() && std::ranges::all_of(name, is_value_name_character);
  return plain ? std::string(name) : quote(name);
}

}  // namespace graphopt::ir
