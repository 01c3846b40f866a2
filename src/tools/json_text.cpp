#include "tools/json_text.h"

#include <nlohmann/json.hpp>

namespace graphopt::tools {
namespace {

std::string spelled(const nlohmann::json& scalar) {
  return scalar.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

/// The length of the string, empty pair of brackets or other character with which `json` starts.
size_t token_length(std::string_view json) {
  if (json.starts_with("[]") || json.starts_with("{}")) return 2;
  if (!json.starts_with('"')) return 1;
  size_t last = 1;
  while (json[last] != '"') last += json[last] == '\\' ? 2 : 1;
  return last + 1;
}

}  // namespace

JsonText::JsonText(double value) : text_(spelled(value)) {}

JsonText::JsonText(std::string_view value) : text_(spelled(value)) {}

JsonText JsonText::object(const Fields& fields) {
  const auto member = [](const auto& field) { return spelled(field.first) + ':' + field.second.text_; };
  return enclosed('{', join(fields, ",", member), '}');
}

JsonText JsonText::enclosed(char opening, const std::string& members, char closing) {
  JsonText json;
  json.text_ = opening + members + closing;
  return json;
}

std::string JsonText::indented() const {
  std::string lines;
  size_t depth = 0;
  const auto break_line = [&] { lines.append("\n").append(2 * depth, ' '); };
  for (std::string_view rest = text_; !rest.empty();) {
    const std::string_view token = rest.substr(0, token_length(rest));
    rest.remove_prefix(token.size());
    if (token == "]" || token == "}") {
      --depth;
      break_line();
    }
    lines += token == ":" ? ": " : token;
    const bool opens = token == "[" || token == "{";
    if (opens) ++depth;
    if (opens || token == ",") break_line();
  }
  return lines + '\n';
}

}  // namespace graphopt::tools
