#pragma once

#include "passes/pass.h"

// The chain stage fuses a convolution with its producer. It needs the final layouts, and fuses only where
// the backend gains by it.

namespace graphopt::passes {

void fuse_conv_depthwise(PassRun& run);
void fuse_gate_conv(PassRun& run);

}  // namespace graphopt::passes
