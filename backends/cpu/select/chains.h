#pragma once

#include "cpu/select/selector.h"

// Nodes of two stages, which the passes propose once the layouts are settled.

namespace graphopt::cpu {

/// Whether a convolution, or a Split, is a later stage of it.
bool is_chain(const Node& node);

/// Whether one kernel does what the chooser would pick for each stage, and is faster than those two.
bool runs_chain(const Node& node, const KernelChooser& chooser, Workers workers);

/// For a node of which runs_chain() held.
/// Null if it has no fast kernel.
KernelPtr lower_chain(const Node& node, const KernelChooser& chooser, Workers workers);

}  // namespace graphopt::cpu
