#pragma once

#include <string>

#include "options/input.h"

// TOML's syntax. file.h gives it a meaning.

namespace graphopt::options {

/// The top-level table. A syntax error is an InvalidArgument that begins with its line.
Input parse_toml(const std::string& source);

/// The value on one line.
std::string inline_toml(const OptionValue& value);

/// Whether toml_statement() writes it under headers, which must follow all plain keys.
bool is_toml_section(const OptionValue& value);

/// A top-level key with its value, laid out for editing: one item on each line. `comment` goes above a
/// header.
std::string toml_statement(const std::string& key, const OptionValue& value, std::string_view comment = {});

}  // namespace graphopt::options
