#pragma once

#include "cpu/chooser.h"

// Nodes of two stages, which the passes propose once the layouts are settled.

namespace graphopt::cpu {

/// Whether one kernel does what the chooser would pick for each stage, and is faster than those two.
bool runs_chain(const Node& node, const KernelChooser& chooser, Workers workers);

/// For a node of which runs_chain() held.
KernelPtr lower_chain(const Node& node, const KernelChooser& chooser, Workers workers);

}  // namespace graphopt::cpu
