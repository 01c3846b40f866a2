#pragma once

#include <fmt/base.h>
#include <graphopt/tensor.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace graphopt {
namespace detail {

// Only fmt's small header is included here; its implementation is compiled once, behind this function.
std::string format_text(fmt::string_view pattern, fmt::format_args arguments);

template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (requires { to_string(value); }) {
    return to_string(value);
  } else {
    return (value);
  }
}

template <class T>
using Printable = decltype(printable(std::declval<const T&>()));

}  // namespace detail

template <class... Args>
using Pattern = fmt::format_string<detail::Printable<Args>...>;

/// fmt::format, which also takes shapes and any type that has a to_string().
template <class... Args>
std::string text(Pattern<Args...> pattern, const Args&... arguments) {
  return [&](const auto&... printables) {
    return detail::format_text(pattern.get(), fmt::make_format_args(printables...));
  }(detail::printable(arguments)...);
}

/// Joins what `describe` says of each item.
template <class Range, class Describe>
std::string join(const Range& items, std::string_view separator, Describe describe) {
  std::string result;
  bool first = true;
  for (const auto& item : items) {
    if (!std::exchange(first, false)) result += separator;
    result += describe(item);
  }
  return result;
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return text("{}", item); });
}

/// A name from a model or a user in double quotes, with quotes, control characters and broken UTF-8 escaped.
std::string quote(std::string_view name);

}  // namespace graphopt
