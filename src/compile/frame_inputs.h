#pragma once

#include <graphopt/frame.h>

#include <span>

#include "ir/graph.h"

namespace graphopt::compiler {

/// The graph with those inputs taking frames, under their old names.
ir::Graph with_frame_inputs(ir::Graph graph, std::span<const FrameInput> frames);

}  // namespace graphopt::compiler
