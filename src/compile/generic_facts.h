#pragma once

#include <span>

#include "ir/graph.h"

// A device gets a plan for each shape, but its kernels are to serve other sizes too. So each value of such a
// plan says, in Value::generic, which of its extents are free. Each free size of an input is a symbol there,
// whose typical value is the next power of four. A wrong guess costs a compilation, and never a result.

namespace graphopt::compiler {

/// `exact` is a fresh copy of `optimized` with these static inputs. Returns whether any size is free; if none
/// is, it marks nothing.
bool mark_generic_facts(ir::Graph& exact, const ir::Graph& optimized, std::span<const ir::Fact> inputs);

/// For the values that passes have added since.
void complete_generic_facts(ir::Graph& exact);

}  // namespace graphopt::compiler
