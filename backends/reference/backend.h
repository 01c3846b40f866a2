#pragma once

#include <memory>
#include <string>

#include "target/backend.h"

namespace graphopt::reference {

/// Runs every op's own reference kernel, on one thread and in plain layouts.
/// `describe_machine` gives its Backend::machine().
std::unique_ptr<target::Backend> make_backend(std::string (*describe_machine)() = nullptr);

/// A node's reference kernel, which other backends fall back on.
target::KernelPtr lower(const ir::Node& node);

}  // namespace graphopt::reference
