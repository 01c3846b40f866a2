#pragma once

#include "target/plan.h"

// Turns the TakeImages and PutImages of a graph into its plan's loop.

namespace graphopt::compiler {

/// Whether it is one of those two.
bool moves_images(const ir::Node& node);

/// Their kernel, which is the same for every backend.
target::KernelPtr make_image_copy(const ir::Node& node, int threads);

/// Brings the steps between them together, and has them read and write the current iteration's part of each
/// batch. Throws if they do not enclose one loop.
void form_batch_loop(target::Plan& plan);

/// Lets the loop's steps work on those parts in place, which leaves nothing to copy. All other aliasing must
/// be done. Returns the number of steps that become views.
size_t alias_images(target::Plan& plan);

}  // namespace graphopt::compiler
