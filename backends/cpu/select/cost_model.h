#pragma once

#include <cstddef>
#include <string>

// What the cost model knows of the processor. Nothing here is timed, so its choices repeat.

namespace graphopt::cpu {

struct Machine {
  size_t lanes;        ///< The floats of a vector.
  size_t cache_bytes;  ///< The second-level cache, which a core has to itself.

  /// Work is counted in slots: the time of one vector multiply-add at the peak.
  double slots_per_microsecond;
};

Machine machine();

/// Where ONEDNN_MAX_CPU_ISA takes AVX-512 or VNNI from oneDNN, our kernels lose it too.
void obey_instruction_cap();

/// What a step has to do.
struct Work {
  double slots = 0;

  /// Weights as they first arrive. In a whole model they are never in a core's cache, and seldom in any.
  double cold_bytes = 0;

  /// What passes between a core's cache and the shared one.
  double shared_bytes = 0;

  Work& operator+=(const Work& other);
};

/// The time of that work, if it comes in so many equal tasks.
double microseconds(const Work& work, size_t tasks, size_t threads);

/// For estimates, whose products may overflow an integer.
template <class... Counts>
double times(Counts... counts) {
  return (static_cast<double>(counts) * ...);
}

/// What timings depend on: the processor's model, its vectors and its cache.
std::string describe_processor();

}  // namespace graphopt::cpu
