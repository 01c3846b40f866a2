#pragma once

#include "base/fail.h"
#include "platform/float_mode.h"
#include "platform/fork.h"

namespace graphopt {

/// The frame of a public function that computes or takes locks. The host's floating-point mode and flags do
/// not reach `body` and come back as they were, fork() knows of it, and nothing but an Error leaves it.
template <class Body>
decltype(auto) library_call(Body&& body) {
  const Busy busy;
  const ScopedFloatMode mode(FloatMode::standard());
  return guarded(body);
}

}  // namespace graphopt
