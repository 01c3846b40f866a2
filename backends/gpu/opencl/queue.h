#pragma once

#include <memory>

#include "gpu/common/driver.h"
#include "gpu/opencl/context.h"

namespace graphopt::opencl {

std::unique_ptr<gpu::Queue> make_queue(std::shared_ptr<const Context> context, Replay replay);

}  // namespace graphopt::opencl
