#pragma once

#include <graphopt/options.h>

#include <memory>

#include "target/backend.h"

namespace graphopt::cpu {

/// Runs float32 on oneDNN and on our own vector kernels, and the rest on reference kernels.
std::unique_ptr<target::Backend> make_backend(const SessionOptions& options);

}  // namespace graphopt::cpu
