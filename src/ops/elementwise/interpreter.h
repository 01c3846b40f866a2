#pragma once

#include "ir/op.h"
#include "ops/elementwise/formula.h"

// The reference for formulas, in the wide types double, int64_t and uint64_t.

namespace graphopt::ops {

/// A primitive of one operand ignores the second.
template <class Wide>
using Meaning = Wide (*)(Wide, Wide);

/// For any primitive that has one or two operands, and is defined on the type.
template <class Wide>
Meaning<Wide> meaning_of(Primitive primitive);

/// The inputs broadcast to the output.
void interpret(const Formula& formula, ir::Inputs inputs, Tensor& output);

}  // namespace graphopt::ops
