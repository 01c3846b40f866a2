#pragma once

#include <cstddef>

#include "cpu/select/processor.h"

namespace graphopt::cpu {

/// The work of one step. An FMA cycle is the time of one vector multiply-add at peak throughput.
struct Work {
  double fma_cycles = 0;

  /// DRAM traffic: the first read of the weights, which in a whole model are seldom in any cache.
  double dram_bytes = 0;

  /// Traffic between a core's L2 cache and the shared last-level cache.
  double llc_bytes = 0;

  Work& operator+=(const Work& other);
};

/// The time of that work as one phase of `tasks` equal tasks, on as many of the threads as it is worth, with
/// their synchronization.
double microseconds(const Work& work, size_t tasks, size_t threads);

/// What a phase on all the threads loses by waiting for weights that it does not prefetch.
double dram_microseconds(size_t bytes, size_t threads);

/// The part of that which is lost because the threads saturate the DRAM bandwidth.
double dram_contention(size_t bytes, size_t threads);

/// The time that one thread takes to read or write so many bytes of activations, with little arithmetic.
double streaming_microseconds(size_t bytes);

/// A product in floating point, as the counts in an estimate may overflow an integer.
template <class... Counts>
double product_of(Counts... counts) {
  return (static_cast<double>(counts) * ...);
}

}  // namespace graphopt::cpu
