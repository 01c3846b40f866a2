#pragma once

#include <graphopt/options.h>

#include <memory>

#include "target/backend.h"

namespace graphopt::runtime {

/// Starts the backend that the options name, or says why it cannot. Their thread count is resolved.
std::unique_ptr<target::Backend> make_backend(const SessionOptions& options);

}  // namespace graphopt::runtime
