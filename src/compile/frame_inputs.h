#pragma once

#include <graphopt/frame.h>

#include <span>

#include "ir/graph.h"

namespace graphopt::compiler {

/// Makes these inputs take camera frames, which ReadFrame converts. The inputs keep their names.
ir::Graph with_frame_inputs(ir::Graph graph, std::span<const FrameInput> frames);

}  // namespace graphopt::compiler
