#pragma once

#include <memory>
#include <span>

#include "gpu/common/driver.h"
#include "gpu/cuda/stream.h"

namespace graphopt::cuda {

/// A CUDA Graph of the commands' calls, in which each waits only for what its command names. The calls must
/// have run once before: the first time, the libraries load code, which a capture does not allow.
std::shared_ptr<CUgraphExec_st> capture(const Stream& stream, std::span<const gpu::Command> commands,
                                        std::span<const Call> calls);

}  // namespace graphopt::cuda
