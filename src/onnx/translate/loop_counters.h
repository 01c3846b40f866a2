#pragma once

#include "ir/graph.h"

// Seeded random ops read the counters of the loops around them, so that each iteration draws new numbers.

namespace graphopt::importer {

/// Whether it holds a seeded random op, at any depth.
bool needs_counter(const ir::Graph& body);

/// A copy of a Loop's body in which those ops read its counter.
ir::Graph with_loop_counter(const ir::Graph& body);

/// A Scan has no counter, so the copy of its body carries one, as its first input and output.
ir::Graph with_scan_counter(const ir::Graph& body);

}  // namespace graphopt::importer
