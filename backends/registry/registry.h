#pragma once

#include <graphopt/options.h>

#include <memory>

#include "target/backend.h"

// All backends by name: the built-in ones, and those given to register_backend().

namespace graphopt::registry {

/// Starts the backend that the options name, or says why it cannot. Their thread count is resolved.
std::unique_ptr<target::Backend> make_backend(const SessionOptions& options);

}  // namespace graphopt::registry
