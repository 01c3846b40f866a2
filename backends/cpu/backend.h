#pragma once

#include <memory>

#include "target/backend.h"

namespace graphopt::cpu {

/// Runs float32 on oneDNN and on our own vector kernels, and the rest on reference kernels.
std::unique_ptr<target::Backend> make_backend(int threads);

}  // namespace graphopt::cpu
