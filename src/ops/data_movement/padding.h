#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/data_movement/movement.h"

namespace graphopt::ops {

/// Brings a position outside [0, length) back inside, in any mode but the constant one.
inline int64_t fold_position(int64_t position, int64_t length, Pad::Mode mode) {
  const auto modulo = [](int64_t a, int64_t b) { return (a % b + b) % b; };
  if (mode == Pad::Mode::Wrap) return modulo(position, length);
  if (mode == Pad::Mode::Edge || length == 1) return std::clamp<int64_t>(position, 0, length - 1);
  const int64_t phase = modulo(position, 2 * length - 2);
  return std::min(phase, 2 * length - 2 - phase);
}

}  // namespace graphopt::ops
