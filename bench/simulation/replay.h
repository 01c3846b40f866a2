#pragma once

#include <cstddef>
#include <vector>

#include "simulation/machine.h"
#include "simulation/recording.h"

namespace graphopt::simulation {

/// A run's time in microseconds, by cause.
struct Prediction {
  double total() const { return tasks + imbalance + serial + barriers + between_cores + dram; }

  double tasks = 0;      ///< If all threads shared them evenly. Work that each share repeats is in it.
  double imbalance = 0;  ///< Idle and sleeping threads, and work that stealing repeats.
  double serial = 0;
  double barriers = 0;
  double between_cores = 0;
  double dram = 0;

  std::vector<double> steps;       ///< The time of each.
  std::vector<double> even_steps;  ///< The same, if all threads shared it evenly and at no cost.
};

/// Replays the executor's policy for a recording that was compiled for `threads`.
Prediction replay(const Recording& recording, const Machine& machine, size_t threads);

}  // namespace graphopt::simulation
