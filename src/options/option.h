#pragma once

#include <span>

#include "options/codecs.h"

namespace graphopt::options {

enum Trait : unsigned {
  InFile = 1,         ///< Options files and compiled files hold it.
  AlwaysWritten = 2,  ///< Even at its default.
  InKey = 4,          ///< It changes what is compiled, so it is part of compile_key().
  PerRun = 8,         ///< compile_model() warns that its file does not hold it.
};

/// A row of the table.
struct Option {
  Field<SessionOptions> field;
  unsigned traits;
  std::string_view flag;  ///< With its placeholder, as in "--threads N". Empty for none.
  std::string_view help;
  std::vector<std::string> (*choices)() = nullptr;  ///< Listed after the help.
  std::string_view file_comment;

  bool has(unsigned any_of_traits) const { return (traits & any_of_traits) != 0; }

  std::string spelled(const SessionOptions& options) const { return inline_toml(field.write(options)); }
  bool is_default(const SessionOptions& options) const { return spelled(options) == spelled({}); }
};

/// In the order in which they are applied and written.
std::span<const Option> all_options();

}  // namespace graphopt::options
