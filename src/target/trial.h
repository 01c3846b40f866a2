#pragma once

#include <graphopt/tensor.h>

#include <random>
#include <span>

#include "ir/type.h"
#include "target/timings.h"

namespace graphopt::target {

/// A node's candidates, built for that node alone, with its real weights and seeded inputs.
class Trial {
 public:
  virtual ~Trial() = default;

  /// Each with its error against float64 arithmetic, and no time yet.
  const std::vector<Timing>& candidates() const { return candidates_; }

  /// Runs one of them, and returns the microseconds that it took.
  virtual double time(size_t candidate) = 0;

 protected:
  std::vector<Timing> candidates_;
};

/// A plain tensor of random elements that the type's storage holds exactly.
Tensor trial_input(const ir::Type& type, std::mt19937& random);

/// The relative L2 error; at most 1. `floor` is added to the squared norm.
/// Infinities and NaN that both have, as from a mask, do not count.
double trial_error(std::span<const double> actual, std::span<const double> expected, double floor);

}  // namespace graphopt::target
