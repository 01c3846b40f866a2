#pragma once

#include "onnx/translate/translation.h"

// The heads of attention. A tensor has them either as [batch, heads, positions, size], or packed side by side
// as [batch, positions, heads * size].

namespace graphopt::importer {

/// As a list of one. Refuses a number below 1.
Value* take_head_count(Translation& node, std::string_view attribute);

/// From packed to [batch, positions, heads, size].
Value* unpack_heads(Translation& node, Value* packed, Value* heads);

/// Between packed and [batch, heads, positions, size].
Value* split_heads(Translation& node, Value* packed, Value* heads);
Value* merge_heads(Translation& node, Value* split);

/// Either form as [batch, outer heads, positions, inner heads, size], where one of the two counts is 1. This
/// needs no rank, which a value within a body lacks. `packed_heads` is read only for the packed form.
Value* in_either_form(Translation& node, Value* x, int64_t packed_heads);

/// Times the factor of the scores, which is 1 / sqrt(size) unless it is stated.
Value* scaled_queries(Translation& node, Value* queries, std::optional<float> scale);

}  // namespace graphopt::importer
