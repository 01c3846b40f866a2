#pragma once

#include <graphopt/options.h>

#include <memory>
#include <string>
#include <vector>

#include "target/backend.h"

namespace graphopt::cpu {

/// Runs nodes on our own kernels and on oneDNN, and falls back on the reference kernels.
std::unique_ptr<target::Backend> make_backend(const SessionOptions& options);

/// The algorithms that options can force or forbid.
std::vector<std::string> algorithm_names();

/// Empties oneDNN's cache, so that the next session generates its code as a new process would.
void forget_generated_code();

/// Whether the processor multiplies in bfloat16.
bool has_bfloat16();

}  // namespace graphopt::cpu
