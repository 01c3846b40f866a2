#pragma once

#include <optional>
#include <string>

#include "ops/quantization/quantized.h"
#include "passes/rewrite.h"

// What rules ask of QuantizeLinear and DequantizeLinear.

namespace graphopt::passes {

using ops::QuantParams;

/// Nothing unless the node converts between float32 and 8 bits, with one constant, positive scale.
std::optional<QuantParams> quant_params_of(const Node& conversion);

/// Why quant_params_of() gives nothing.
inline constexpr const char* kNoQuantParams = "is not in 8 bits with one constant, positive float32 scale";

struct Dequantized {
  Value* quantized;
  QuantParams params;
};
std::optional<Dequantized> dequantized(const Value* real);

/// All 256 values of a type, in the order of a LUT.
Tensor all_8bit_values(ElementType type);

/// Evaluates the node, with `tensor_of` supplying the inputs that are not constants. If that gives an empty
/// handle, so does this.
Tensor evaluate_on(const Node& node, absl::FunctionRef<Tensor(const Value*)> tensor_of);

/// The elements of a constant, or of a DequantizeLinear of constants; an empty handle otherwise.
Tensor dequantized_constant(const Value* value);

inline bool has_one_element(const Value* value) {
  return value->type().has_rank() && product(value->dims()) == 1;
}

}  // namespace graphopt::passes
