#pragma once

#include <optional>
#include <string>

#include "ops/quantization/quantized.h"
#include "passes/rewrite.h"

// What rules ask of QuantizeLinear and DequantizeLinear.

namespace graphopt::passes {

using ops::QuantParams;

/// Nothing unless the node converts between float32 and bytes, with one constant, positive scale.
std::optional<QuantParams> grid_of(const Node& conversion);

/// Why a conversion has no grid.
inline constexpr const char* kNoGrid = "is not in 8 bits with one constant, positive float32 scale";

struct Dequantized {
  Value* bytes;
  QuantParams grid;
};
std::optional<Dequantized> dequantized(const Value* reals);

/// Each byte of a type, in the order of a table.
Tensor every_byte(ElementType type);

/// The node's result with these in the place of its inputs that are not constants. An empty handle for one
/// of them gives an empty handle.
Tensor evaluate_on(const Node& node, absl::FunctionRef<Tensor(const Value*)> tensor_of);

/// The elements of a constant, or of a DequantizeLinear of constants; an empty handle otherwise.
Tensor constant_reals(const Value* value);

inline bool has_one_element(const Value* value) {
  return value->type().has_rank() && product(value->dims()) == 1;
}

}  // namespace graphopt::passes
