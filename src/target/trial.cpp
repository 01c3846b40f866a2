#include "target/trial.h"

#include <algorithm>
#include <cmath>

#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::target {

Tensor trial_input(const ir::Type& type, std::mt19937& random) {
  const double reach = is_floating(type.element()) ? 1 : 127;
  std::uniform_real_distribution<double> uniform(-reach, reach);
  std::vector<double> values(element_count(type.shape()));
  std::ranges::generate(values, [&] { return uniform(random); });
  const Tensor rounded = make_tensor(type.stored_element(), type.shape(), values);
  return make_tensor(type.element(), type.shape(), read_elements<double>(rounded));
}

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
