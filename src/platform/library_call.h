#pragma once

#include "base/fail.h"
#include "platform/float_mode.h"
#include "platform/fork.h"

namespace graphopt {

/// Wraps a public function that computes or takes locks. `body` runs in the standard floating-point mode, and
/// the host's mode and flags are restored. The thread counts as Busy, and only an Error can escape.
template <class Body>
decltype(auto) library_call(Body&& body) {
  const Busy busy;
  const ScopedFloatMode mode(FloatMode::standard());
  return guarded(body);
}

}  // namespace graphopt
