#include "runtime/options_file/document.h"

#include <graphopt/printable.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <toml.hpp>

#include "base/fail.h"

// toml11 is slow to compile, so this file alone sees it.

namespace graphopt::runtime::options_file {
namespace {

/// The bytes of the first code point; 0 if they are no UTF-8.
size_t length_of_letter(std::string_view text) {
  constexpr char32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  char32_t letter = lead & (0x7F >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    letter = letter << 6 | (next & 0x3F);
  }
  const bool is_surrogate = letter >= 0xD800 && letter <= 0xDFFF;
  return letter >= kLeastOfLength[length] && letter <= 0x10FFFF && !is_surrogate ? length : 0;
}

/// TOML allows neither fault anywhere, and after one in a comment the parser may never end.
void check_letters(std::string_view source) {
  for (size_t line = 1; !source.empty();) {
    const size_t length = source.starts_with("\r\n") ? 2 : length_of_letter(source);
    if (length == 0)
      fail(ErrorCode::InvalidArgument, "line {}: it has another encoding; save it as UTF-8", line);
    const auto last = static_cast<uint8_t>(source[length - 1]);
    if (last == '\n') {
      ++line;
    } else if ((last < ' ' && last != '\t') || last == 0x7F) {
      fail(ErrorCode::InvalidArgument, "line {}: it has the control character {}", line,
           quote(source.substr(0, 1)));
    }
    source.remove_prefix(length);
  }
}

/// The parser takes room on the stack for each bracket, and for each part of a dotted key.
void check_nesting(std::string_view source) {
  constexpr size_t kDeepest = 32;
  size_t line = 1;
  size_t brackets = 0;
  size_t dots = 0;
  char until = 0;  // What ends the string or the comment that we are in.
  for (size_t i = 0; i < source.size(); ++i) {
    const char c = source[i];
    if (c == '\n') {
      ++line;
      until = 0;
      dots = 0;
    } else if (until != 0) {
      if (c == until) until = 0;
      if (until == '"' && c == '\\' && !source.substr(i).starts_with("\\\n")) ++i;
    } else if (source.substr(i, 3) == R"(""")" || source.substr(i, 3) == "'''") {
      fail(ErrorCode::InvalidArgument, "line {}: no option takes a string of several lines", line);
    } else if (c == '"' || c == '\'' || c == '#') {
      until = c == '#' ? '\n' : c;
    } else {
      if (c == '[' || c == '{') ++brackets;
      if ((c == ']' || c == '}') && brackets > 0) --brackets;
      dots = c == ',' ? 0 : dots + (c == '.' ? 1 : 0);
      if (brackets + dots > kDeepest)
        fail(ErrorCode::InvalidArgument, "line {}: it nests deeper than {}", line, kDeepest);
    }
  }
}

/// toml11's own reads numbers in the host's locale, where 0.500 may be five hundred.
struct AnyLocale : toml::type_config {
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

using Value = toml::basic_value<AnyLocale>;

Entry convert(const std::string& key, const Value& value) {
  Entry entry{key, value.location().first_line_number()};
  if (value.is_boolean()) entry.value = value.as_boolean();
  if (value.is_integer()) entry.value = value.as_integer();
  if (value.is_floating()) entry.value = value.as_floating();
  if (value.is_string()) entry.value = value.as_string();
  if (value.is_array()) {
    std::vector<Entry>& items = entry.value.emplace<Entry::List>().items;
    for (const Value& item : value.as_array()) items.push_back(convert(key, item));
  }
  if (value.is_table()) {
    std::vector<Entry>& items = entry.value.emplace<Entry::Table>().items;
    for (const auto& [name, item] : value.as_table()) items.push_back(convert(name, item));
    std::ranges::sort(items, {}, [](const Entry& item) { return std::tie(item.line, item.key); });
  }
  return entry;
}

[[noreturn]] void refuse(const toml::error_info& error) {
  std::string_view title = error.title();  // It begins with the parser's function.
  if (title.starts_with("toml::")) title.remove_prefix(title.find(' ') + 1);
  if (error.locations().empty()) fail(ErrorCode::InvalidArgument, "it is not TOML: {}", printable(title));
  const auto& [place, remark] = error.locations().front();
  constexpr size_t kShown = 60;
  fail(ErrorCode::InvalidArgument, "line {}: {} is not TOML: {}", place.first_line_number(),
       quote(place.num_lines() > 0 ? place.first_line().substr(0, kShown) : ""), printable(title));
}

}  // namespace

Entry parse_document(std::string source) {
  if (source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff") ||
      source.find('\0') != std::string::npos)
    fail(ErrorCode::InvalidArgument, "it is UTF-16 or binary; save it as UTF-8");
  check_letters(source);
  check_nesting(source);
  // TOML 1.1 lets an inline table run over several lines, and end with a comma.
  const auto parsed = toml::try_parse_str<AnyLocale>(std::move(source), toml::spec::v(1, 1, 0));
  if (parsed.is_err()) refuse(parsed.as_err().front());
  return convert({}, parsed.as_ok());
}

}  // namespace graphopt::runtime::options_file
