#pragma once

#include <graphopt/options.h>

#include <memory>

#include "gpu/common/driver.h"

namespace graphopt::opencl {

std::unique_ptr<gpu::Driver> open_driver(int index, const SessionOptions& options);

/// As if the device lacked these bits of CL_DEVICE_SINGLE_FP_CONFIG, which lets any device stand in for a
/// lesser.
std::unique_ptr<gpu::Driver> open_driver(int index, const SessionOptions& options,
                                         uint64_t unused_float_features);

}  // namespace graphopt::opencl
