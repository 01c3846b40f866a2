#pragma once

#include <memory>
#include <span>

#include "gpu/common/driver.h"
#include "gpu/opencl/ordered_queue.h"

namespace graphopt::opencl {

/// The queue has the properties that this way of replaying needs.
std::unique_ptr<gpu::Recording> make_recording(Replay replay, const Context& context, OrderedQueue& queue,
                                               std::span<const gpu::Command> commands);

cl_command_queue_properties queue_properties_for(Replay replay, const Context& context);

}  // namespace graphopt::opencl
