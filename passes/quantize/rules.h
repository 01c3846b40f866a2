#pragma once

#include "passes/quantize/grids.h"

// The rules of the quantization passes, and what those about products share.

namespace graphopt::passes {

Proposal spell_out_linear_conv(Match& match);
Proposal spell_out_linear_matmul(Match& match);
Proposal make_integer_product(Match& match);
Proposal make_signed(Match& match);
Proposal make_byte_conv(Match& match);

Proposal make_table(Match& match);
Proposal make_arithmetic(Match& match);
Proposal make_average_pool(Match& match);
Proposal move_bytes(Match& match);
Proposal join_bytes(Match& match);

/// Makes the root the next step of the integer product that it reads.
Proposal extend_integer_product(Match& match);

/// A product's quantized operands, or why it must stay in float.
struct Operands {
  Dequantized image{};
  Values inputs;  ///< As QuantizedGemmInputs has them.
  size_t filter_axis = 0;
  Proposal refusal;

  static Operands refused(Proposal refusal) { return {.refusal = std::move(refusal)}; }
};

Operands operands_of(Match& match);

/// From a constant with one number or one for each filter; zeros if it is absent.
std::vector<double> per_filter(const Value* parameter, int64_t filters);

/// Why these cannot be the weights of an integer product; empty if they can.
std::string weights_objection(const Value* weights, size_t filter_axis, bool is_convolution);

}  // namespace graphopt::passes
