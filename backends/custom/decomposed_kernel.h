#pragma once

#include "target/backend.h"

namespace graphopt::custom {

/// A kernel that runs a plain fused node op by op, on `backend`. It serves the nodes that got their shapes
/// too late to be decomposed in the graph: from the data, or from splitting the batch.
target::KernelPtr lower_decomposed(const ir::Node& node, const target::Backend& backend);

}  // namespace graphopt::custom
