#pragma once

#include "target/backend.h"
#include "target/plan.h"

namespace graphopt::compiler {

/// What becomes of a weight once its kernels have prepacked it. It is kept if more plans may be compiled.
enum class Originals : uint8_t { Keep, Release };

/// Has the backend choose a kernel for each node of a specialized graph, and gives each value a buffer.
/// plan_memory() must follow.
target::Plan select_kernels(ir::Graph graph, const target::Backend& backend,
                            Originals originals = Originals::Keep);

}  // namespace graphopt::compiler
