#pragma once

#include <optional>

#include "gpu/codegen/formulas.h"
#include "ops/elementwise/formula.h"

namespace graphopt::gpu::codegen {

/// An op's traced formula in the kernels' language. Nothing if it needs a type that kernels lack.
std::optional<Formula> printed_formula(const ops::Formula& traced);

}  // namespace graphopt::gpu::codegen
