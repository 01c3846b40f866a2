#pragma once

#include "onnx/translate/translation.h"
#include "ops/attention/attention.h"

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

/// Attention in which neighbouring heads of queries share one of keys and of values.
struct GroupedAttention {
  // Each as [batch, heads, positions, size].
  Value* queries;
  Value* keys;
  Value* values;

  Value* bias = nullptr;    ///< As [batch or 1, heads or 1, queries, keys].
  Value* starts = nullptr;  ///< The first query's position, for each sequence or for all.
  Value* sinks = nullptr;   ///< One for each head, or for all.

  /// `op` has all attributes but the scale, which is as in scaled_queries(). The result is like the queries.
  Value* emit(Translation& node, ops::Attention op, std::optional<float> scale) const;
};

/// Turns pairs among the first `turned` elements of each head, or among all if that is 0. `x` is in either
/// form; the cosines and sines are [batch or 1, positions, at least half as many].
struct Rotary {
  bool is_interleaved;
  int64_t turned;
  Value* cosines;
  Value* sines;

  Value* applied_to(Translation& node, Value* x, int64_t packed_heads) const;
};

}  // namespace graphopt::importer
