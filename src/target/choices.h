#pragma once

#include <algorithm>
#include <cmath>

// How the CPU weighs timings. Stored timings and the choices that an options file keeps of them must give
// the same plan, so both go by these.

namespace graphopt::target {

/// The least wins within a layout. The cost model's pick stays unless it clearly lost.
inline double handicapped(double microseconds, bool is_default) {
  constexpr double kNoise = 0.02;
  return microseconds * (is_default ? 1 - kNoise : 1);
}

/// A winner's time as the layout passes compare it, and as an options file spells it.
inline double rounded_time(double microseconds) {
  return std::max(std::round(100 * microseconds), 1.0) / 100;
}

}  // namespace graphopt::target
