#pragma once

#include <optional>

#include "ir/graph.h"

// What rules ask of constants.

namespace graphopt::passes {

/// The number in a constant of one element that, broadcast against `other`, leaves its rank as it is.
std::optional<double> scalar_beside(const ir::Value* constant, const ir::Value* other);

/// Whether it is a constant with this number in every element.
bool is_all(const ir::Value* value, double number);

/// The elements of an integer value that is present and known before the run.
std::optional<ir::Ints> known_ints(const ir::Value* value);

/// Whether broadcasting `operand` against `value` provably gives the shape of `value`.
bool fits_into(const ir::Value* operand, const ir::Value* value);

}  // namespace graphopt::passes
