#pragma once

#include <graphopt/export.h>
#include <graphopt/options.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

// SessionOptions by name, for bindings and for a program's own settings. docs/options.md lists the names.
// Callbacks, tensors and handles have none.

namespace graphopt {

/// A value of the kinds that an options file has.
struct OptionValue {
  struct List {
    std::vector<OptionValue> items;
  };
  struct Table {
    std::vector<std::string> keys;
    std::vector<OptionValue> values;  ///< One for each key.
  };

  std::variant<std::monostate, bool, int64_t, double, std::string, List, Table> data;
};

struct OptionInfo {
  std::string name;
  std::string flag;         ///< Such as "--threads"; empty if the command line has none.
  std::string placeholder;  ///< For the flag's value. A flag without one reverses the default.
  bool is_repeatable = false;
  std::string description;
};

/// In the order in which a file's or a command line's options are applied.
GRAPHOPT_API std::vector<OptionInfo> available_options();

/// Holds nothing for "enable" and "disable", which edit "passes".
GRAPHOPT_API OptionValue get_option(const SessionOptions& options, std::string_view name);

/// After an Error nothing has changed.
GRAPHOPT_API void set_option(SessionOptions& options, std::string_view name, const OptionValue& value);

/// The same from text as a command line has it: "2", "true", "batch=1", or a TOML table in braces. A
/// repeatable option gains the item, and keeps those that it has.
GRAPHOPT_API void parse_option(SessionOptions& options, std::string_view name, std::string_view text);

}  // namespace graphopt
