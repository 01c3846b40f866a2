#pragma once

#include "target/device_api.h"
#include "target/plan.h"

namespace graphopt::compiler {

/// Gives the buffers in the host's and the device's arena their offsets. With `reuse`, those that are never
/// live together share memory; returns how many then do.
size_t plan_memory(target::Plan& plan, const target::DeviceApi& device, bool reuse);

}  // namespace graphopt::compiler
