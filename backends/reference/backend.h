#pragma once

#include <memory>

#include "target/backend.h"

namespace graphopt::reference {

/// Runs every op's own reference kernel, on one thread and in plain layouts.
std::unique_ptr<target::Backend> make_backend();

/// A node's reference kernel, which other backends fall back on.
target::KernelPtr lower(const ir::Node& node);

}  // namespace graphopt::reference
