#pragma once

#include <graphopt/options.h>

#include <memory>

#include "gpu/common/driver.h"
#include "gpu/cuda/context.h"

namespace graphopt::cuda {

/// `replay` is Graph or InOrder.
std::unique_ptr<gpu::Queue> make_queue(const ContextPtr& context, Replay replay);

}  // namespace graphopt::cuda
