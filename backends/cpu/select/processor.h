#pragma once

#include <cstddef>
#include <string>

namespace graphopt::cpu {

/// What the cost model knows of the processor. Nothing here is measured, so its choices repeat.
struct Processor {
  size_t lanes;     ///< The floats in a vector.
  size_t l2_bytes;  ///< Taken to be private to a core.
  double fma_cycles_per_microsecond;
  bool has_idle_adders;  ///< Whether vector additions are known to run beside FMAs at no cost.
};

Processor processor();

/// The key of stored timings and compiled files: the processor's model, vector width and L2 size.
std::string describe_processor();

/// Where ONEDNN_MAX_CPU_ISA takes AVX-512 or VNNI from oneDNN, takes it from our microkernels too.
void apply_isa_cap();

}  // namespace graphopt::cpu
