#pragma once

#include <cstddef>
#include <span>

// The microkernels of Resize and LRN, whose results each combine a few elements at fixed distances.

namespace graphopt::cpu {

struct Tap {
  size_t offset;
  float weight;
};

/// Makes `count` runs of `length` results, each the weighted sum of the runs that its `taps_per_run` taps
/// name. Last taps with a weight of 0 are padding, and must not turn an infinity into NaN.
void blend(const float* x, const Tap* taps, size_t taps_per_run, size_t count, size_t length, float* y);

/// x * (bias + factor * the sum of the squares in a window) ^ -beta
struct Response {
  size_t window;
  size_t step;  ///< From one element of a window to the next.
  float factor;
  float bias;
  float beta;
};

/// y[i] comes from the window that starts at x[i]. Whole vectors are read and written.
void normalize_response(const float* x, const Response& response, size_t count, float* y);

}  // namespace graphopt::cpu
