#include "base/markup.h"

#include <graphopt/printable.h>

#include <initializer_list>
#include <utility>

#include "base/format.h"

namespace graphopt {
namespace {

std::string escaped(std::string_view text, std::initializer_list<std::pair<char, std::string_view>> escapes) {
  std::string result;
  for (const char& c : printable(text)) {
    std::string_view spelling(&c, 1);
    for (const auto& [special, escape] : escapes) {
      if (c == special) spelling = escape;
    }
    result += spelling;
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) {
  // fmt knows which code points print. Its escapes of quotes and backslashes are undone, since the library's
  // messages and graphs have already been through them.
  const std::string quoted = quote(text);
  std::string result;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    result += quoted[i];
  }
  return result;
}

std::string as_html(std::string_view text) {
  return escaped(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}});
}

std::string as_dot(std::string_view text) {
  return escaped(text, {{'&', "&amp;"}, {'"', "\\\""}, {'\\', "\\\\"}});
}

std::string as_csv(std::string_view text) {
  if (text.empty()) return {};
  const size_t first = text.find_first_not_of(' ');
  const bool looks_like_formula = first != std::string_view::npos && text.find_first_of("=+-@") == first;
  const std::string cell = (looks_like_formula ? "'" : "") + escaped(text, {{'"', "\"\""}});
  return cell.find_first_of("\",; ") == std::string::npos ? cell : '"' + cell + '"';
}

std::string shortened(std::string_view text, size_t letters) {
  std::string whole = printable(text);
  size_t kept = whole.size();
  for (size_t seen = 0, i = whole.size(); i-- > 0;) {
    if ((whole[i] & 0xc0) == 0x80) continue;
    if (++seen > letters) return "…" + whole.substr(kept);
    if (seen < letters) kept = i;
  }
  return whole;
}

}  // namespace graphopt
