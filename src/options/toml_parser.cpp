#include <graphopt/printable.h>

#include <algorithm>
#include <charconv>
#include <toml.hpp>

#include "options/toml.h"

// toml11 is slow to compile, so this file alone sees it.

namespace graphopt::options {
namespace {

/// toml11's default reads numbers in the host's locale, where 0.500 may be five hundred.
struct TomlConfig : toml::type_config {
  template <class Number, class... Base>
  static toml::result<Number, toml::error_info> read(std::string_view digits,
                                                     const toml::source_location& place, Base... base) {
    if (digits.starts_with('+')) digits.remove_prefix(1);
    Number number{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
    if (error == std::errc() && end == digits.end()) return toml::ok(number);
    return toml::err(toml::make_error_info("the number is too large or too small", place, "here"));
  }

  static auto parse_int(const std::string& digits, const toml::source_location& place, uint8_t base) {
    return read<integer_type>(digits, place, base);
  }

  static auto parse_float(const std::string& digits, const toml::source_location& place, bool /*is_hex*/) {
    return read<floating_type>(digits, place);
  }
};

}  // namespace
}  // namespace graphopt::options

/// Stops at the first error. toml11 would go on to find more, and then loops forever on a comment.
template <>
void toml::detail::context<graphopt::options::TomlConfig>::report_error(error_info err) {
  throw syntax_error("", {std::move(err)});
}

namespace graphopt::options {
namespace {

/// toml11 has no limit on depth, and recurses for each bracket and for each part of a dotted key.
void check_nesting(std::string_view source) {
  constexpr size_t kDeepest = 32;
  Input place{.line = 1};
  size_t brackets = 0;
  size_t dots = 0;
  char until = 0;  // What ends the current string or comment.
  for (size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (c == '\n') {
      ++place.line;
      until = 0;
      dots = 0;
    } else if (until != 0) {
      if (c == until) until = 0;
      if (until == '"' && c == '\\' && !source.substr(i).starts_with("\\\n")) ++i;
    } else if (source.substr(i, 3) == R"(""")" || source.substr(i, 3) == "'''") {
      place.refuse("no option takes a string of several lines");
    } else if (c == '"' || c == '\'' || c == '#') {
      until = c == '#' ? '\n' : c;
    } else {
      if (c == '[' || c == '{') ++brackets;
      if ((c == ']' || c == '}') && brackets > 0) --brackets;
      dots = c == ',' ? 0 : dots + (c == '.' ? 1 : 0);
      if (brackets + dots > kDeepest) place.refuse(text("it nests deeper than {}", kDeepest));
    }
  }
}

/// A date or a time holds nothing.
Input convert(const std::string& key, const toml::basic_value<TomlConfig>& value) {
  const toml::source_location place = value.location();
  Input input{{}, key, place.first_line_number(), place.last_line_number()};
  if (value.is_boolean()) input.data = value.as_boolean();
  if (value.is_integer()) input.data = value.as_integer();
  if (value.is_floating()) input.data = value.as_floating();
  if (value.is_string()) input.data = value.as_string();
  if (value.is_array()) {
    std::vector<Input>& items = input.data.emplace<Input::List>().items;
    for (const auto& item : value.as_array()) items.push_back(convert(key, item));
  }
  if (value.is_table()) {
    std::vector<Input>& items = input.data.emplace<Input::Table>().items;
    for (const auto& [name, item] : value.as_table()) items.push_back(convert(name, item));
    std::ranges::sort(items, {}, [](const Input& item) { return std::tie(item.line, item.key); });
  }
  return input;
}

[[noreturn]] void refuse_syntax(const toml::error_info& error, std::string_view source) {
  std::string_view title = error.title();  // It begins with the name of the parser's function.
  if (title.starts_with("toml::")) title.remove_prefix(title.find(' ') + 1);
  if (error.locations().empty()) fail(ErrorCode::InvalidArgument, "it is not TOML: {}", printable(title));
  const toml::source_location& location = error.locations().front().first;

  // toml11 calls a stray byte an unexpected token, and in a comment blames the next line.
  Input place;
  std::string_view line;
  while (place.line++ < location.first_line_number()) {
    line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (quote(line).find("\\x") != std::string::npos && line.find("\\x") == std::string::npos)
      place.refuse("it has an unprintable character or another encoding; save it as UTF-8");
  }
  constexpr size_t kShown = 60;
  fail(ErrorCode::InvalidArgument, "line {}: {} is not TOML: {}", location.first_line_number(),
       quote(line.substr(0, std::min(line.find_last_not_of('\r') + 1, kShown))), printable(title));
}

}  // namespace

Input parse_toml(const std::string& source) {
  check_nesting(source);
  try {
    // TOML 1.1 lets an inline table run over several lines, and end with a comma.
    return convert({}, toml::parse_str<TomlConfig>(source, toml::spec::v(1, 1, 0)));
  } catch (const toml::syntax_error& error) {
    refuse_syntax(error.errors().front(), source);
  }
}

}  // namespace graphopt::options
