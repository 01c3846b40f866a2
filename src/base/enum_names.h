#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/spelling.h"

namespace graphopt {

/// A value may have several names. Its first is the one that is written.
template <class Value>
using EnumName = std::pair<std::string_view, Value>;

template <class Value, size_t kCount>
std::string_view name_in(const std::array<EnumName<Value>, kCount>& names, Value value) {
  const auto found = std::ranges::find(names, value, &EnumName<Value>::second);
  return found != names.end() ? found->first : "unknown";
}

template <class Value, size_t kCount>
Value value_in(const std::array<EnumName<Value>, kCount>& names, std::string_view wanted) {
  for (const auto& [name, value] : names) {
    if (equal_ignoring_case(name, wanted)) return value;
  }
  fail(ErrorCode::InvalidArgument, "expected one of {}, not {}",
       join(names, ", ", [](const EnumName<Value>& name) { return name.first; }), quote(wanted));
}

}  // namespace graphopt
