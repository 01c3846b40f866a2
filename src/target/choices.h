#pragma once

#include <algorithm>
#include <cmath>

// How timings are compared. Stored timings and the choices that an options file keeps of them must give the
// same plan, so both use these functions.

namespace graphopt::target {

/// The lowest wins within a layout. The default stays unless another is clearly faster.
inline double biased_toward_default(double microseconds, bool is_default) {
  constexpr double kNoise = 0.02;
  return microseconds * (is_default ? 1 - kNoise : 1);
}

/// A winner's time as the layout passes compare it, and as an options file stores it.
inline double rounded_time(double microseconds) {
  return std::max(std::round(100 * microseconds), 1.0) / 100;
}

}  // namespace graphopt::target
