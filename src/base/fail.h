#pragma once

#include <graphopt/error.h>

#include <string>
#include <string_view>

#include "base/format.h"

namespace graphopt {

template <class... Args>
[[noreturn]] void fail(ErrorCode code, Pattern<Args...> pattern, const Args&... arguments) {
  throw Error(code, text(pattern, arguments...));
}

/// Inside a catch block: throws the current exception as an Error, with `context` before its message.
[[noreturn]] void rethrow_as_error(std::string_view context = {});

/// The same where the caller's input decided what was checked: InvalidModel becomes InvalidInput.
[[noreturn]] void rethrow_blaming_input(std::string_view context = {});

/// Runs `body` so that nothing but an Error leaves it.
template <class Body>
decltype(auto) guarded(Body&& body) {
  try {
    return body();
  } catch (...) {
    rethrow_as_error();
  }
}

/// The same, with `context()` put before the message.
template <class Context, class Body>
decltype(auto) guarded(Context&& context, Body&& body) {
  try {
    return body();
  } catch (...) {
    rethrow_as_error(context());
  }
}

}  // namespace graphopt
