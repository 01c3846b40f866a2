#pragma once

#include <cstddef>

namespace graphopt::cpu {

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
