#pragma once

#include <optional>
#include <span>

#include "cpu/microkernels/formula/program.h"
#include "ir/graph.h"
#include "ops/elementwise/elementwise.h"

// From elementwise nodes to programs.

namespace graphopt::cpu {

/// Gives the term of an op's input, by its position.
using TermOf = absl::FunctionRef<ops::Term(size_t input)>;

/// As op.trace(), but a small constant exponent becomes products and a root. `values` holds the op's inputs,
/// null where one is absent or is a result so far.
ops::Term trace_for_cpu(const ops::FormulaOp& op, std::span<ir::Value* const> values, TermOf term_of,
                        ir::Exactness exactness);

/// The whole of a node whose parts all have formulas. Its inputs have the numbers of the node's.
std::optional<FormulaProgram> program_of(const ir::Node& node);

}  // namespace graphopt::cpu
