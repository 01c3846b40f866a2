#include "base/overloaded.h"
#include "options/toml.h"

// toml11's own writer breaks lines by width and formats numbers in the host's locale.

namespace graphopt::options {
namespace {

std::string toml_string(std::string_view value) {
  std::string quoted = "\"";
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += byte < ' ' || byte == 0x7f ? text("\\u{:04x}", byte) : std::string(1, c);
  }
  return quoted + '"';
}

std::string toml_key(const std::string& key) {
  const bool is_bare =
      !key.empty() && key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  return is_bare ? key : toml_string(key);
}

/// Lists of numbers stay on one line.
std::string editable_toml(const OptionValue& value) {
  const auto* list = std::get_if<OptionValue::List>(&value.data);
  if (list == nullptr || list->items.empty() || std::holds_alternative<double>(list->items[0].data))
    return inline_toml(value);
  return text("[\n  {},\n]", join(list->items, ",\n  ", inline_toml));
}

std::string toml_pairs(const OptionValue::Table& table, std::string_view separator,
                       std::string (*spell)(const OptionValue&)) {
  size_t i = 0;
  return join(table.keys, separator, [&](const std::string& key) {
    return text("{} = {}", toml_key(key), spell(table.values[i++]));
  });
}

std::string toml_section(const std::string& header, const OptionValue& table) {
  return text("\n{}\n{}\n", header,
              toml_pairs(std::get<OptionValue::Table>(table.data), "\n", editable_toml));
}

}  // namespace

std::string inline_toml(const OptionValue& value) {
  return std::visit(Overloaded{[](std::monostate) { return std::string(); },
                               [](const std::string& string) { return toml_string(string); },
                               [](const OptionValue::List& list) {
                                 return text("[{}]", join(list.items, ", ", inline_toml));
                               },
                               [](const OptionValue::Table& table) {
                                 return text("{{{}}}", toml_pairs(table, ", ", inline_toml));
                               },
                               [](auto scalar) { return text("{}", scalar); }},
                    value.data);
}

bool is_toml_section(const OptionValue& value) {
  const auto* list = std::get_if<OptionValue::List>(&value.data);
  const OptionValue& first = list != nullptr && !list->items.empty() ? list->items[0] : value;
  return std::holds_alternative<OptionValue::Table>(first.data);
}

std::string toml_statement(const std::string& key, const OptionValue& value, std::string_view comment) {
  if (!is_toml_section(value)) return text("{} = {}\n", key, editable_toml(value));
  const std::string above = comment.empty() ? "" : text("# {}\n", comment);
  const auto* list = std::get_if<OptionValue::List>(&value.data);
  if (list == nullptr) return toml_section(text("{}[{}]", above, key), value);
  return join(list->items, "",
              [&](const OptionValue& item) { return toml_section(text("{}[[{}]]", above, key), item); });
}

}  // namespace graphopt::options
