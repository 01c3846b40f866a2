#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace graphopt::runtime::options_file {

inline constexpr int64_t kFormat = 1;

/// A TOML value, with the place that an error should name.
struct Entry {
  struct List {
    std::vector<Entry> items;
  };
  struct Table {
    std::vector<Entry> items;  ///< In the file's order.
  };

  std::string key;  ///< Of a list's item, the list's.
  size_t line = 0;

  /// Nothing for a date or a time.
  std::variant<std::monostate, bool, int64_t, double, std::string, List, Table> value;
};

/// A fault is an Error that begins with its line.
Entry parse_document(std::string source);

}  // namespace graphopt::runtime::options_file
