#pragma once

#include <graphopt/options.h>

#include <memory>

#include "target/backend.h"

namespace graphopt::cpu {

/// Runs float32 on oneDNN and on our own vector kernels, and the rest on reference kernels.
std::unique_ptr<target::Backend> make_backend(const SessionOptions& options);

/// Empties oneDNN's cache, so that the next session generates its code as a new process would.
void forget_generated_code();

/// Whether the processor multiplies in bfloat16.
bool has_bfloat16();

}  // namespace graphopt::cpu
