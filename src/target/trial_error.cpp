#include "target/trial_error.h"

#include <cmath>

namespace graphopt::target {

double trial_error(std::span<const double> actual, std::span<const double> expected, double floor) {
  double squared_error = 0;
  double squared_norm = floor;
  for (size_t i = 0; i < expected.size(); ++i) {
    const double value = actual[i];
    const double exact = expected[i];
    if (std::isnan(exact) ? std::isnan(value) : std::isinf(exact) && value == exact) continue;
    squared_error += (value - exact) * (value - exact);
    squared_norm += exact * exact;
  }
  const double error = std::sqrt(squared_error / squared_norm);
  return error < 1 ? error : 1;
}

}  // namespace graphopt::target
