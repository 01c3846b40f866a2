#pragma once

#include <graphopt/option_table.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/fail.h"

namespace graphopt::options {

/// A value that is yet to be checked, from a file, a binding or a command line.
struct Input {
  /// A command line's text, whose type only its option knows.
  struct Unparsed {
    std::string text;
  };
  struct List {
    std::vector<Input> items;
  };
  struct Table {
    std::vector<Input> items;  ///< In the order given.
  };

  std::variant<std::monostate, bool, int64_t, double, std::string, Unparsed, List, Table> data;

  std::string key;       ///< In the enclosing table. A list's items have the list's.
  size_t line = 0;       ///< 0 unless it is from a file.
  size_t last_line = 0;  ///< Where the value ends.

  static Input from(const OptionValue& value, const std::string& key = {});

  /// Other text at the same place.
  Input with_text(std::string_view text) const;

  /// Null unless this is a command line's text.
  const std::string* unparsed() const;

  // Each of these throws if the value is of another kind.
  bool as_bool() const;
  int64_t as_integer(int64_t least, int64_t most = INT64_MAX) const;
  double as_number() const;
  const std::string& as_text() const;
  std::span<const Input> as_list() const;  ///< Text counts as a list of one.
  std::span<const Input> as_table() const;

  /// The one of `names` that the text is, in any letter case.
  std::string one_of(std::span<const std::string> names) const;

  /// Throws an InvalidArgument that begins with the line.
  [[noreturn]] void refuse(const std::string& fault) const;

  /// The same, saying what was expected in its place.
  [[noreturn]] void expected(std::string_view what) const;

  /// Puts the line before what `body` throws.
  template <class Body>
  decltype(auto) at_line(const Body& body) const {
    return guarded([&] { return line > 0 ? text("line {}", line) : ""; }, body);
  }
};

/// Keys take any letter case, and '-' for '_'. This is the spelling that we write.
std::string canonical_key(std::string_view key);

/// The table's item for each of `keys`, or null. Refuses a key that is unknown or repeated.
std::vector<const Input*> match_keys(const Input& table, std::span<const std::string> keys);

}  // namespace graphopt::options
