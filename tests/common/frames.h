#pragma once

#include <graphopt/frame.h>

#include "common/graphs.h"

namespace graphopt::test {

/// Small, with any pixels, pitch, fit, layout and scaling. The options' size is set.
FrameInput random_frame_input(Random& random);

/// Over a byte's whole range.
Tensor random_frame(const FrameFormat& format, Random& random);

/// Gives the tensor that the frame becomes.
ir::Graph frame_graph(const FrameInput& frame);

}  // namespace graphopt::test
