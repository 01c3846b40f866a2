#pragma once

#include <vector>

#include "fuzz/draft.h"

// A motif adds the pattern of a rule, in one of its forms. A new rule needs one: a campaign fails if a
// rule hardly fires.

namespace graphopt::fuzz {

using Motif = void (*)(Draft&);

std::vector<Motif> simplification_motifs();
std::vector<Motif> layer_motifs();
std::vector<Motif> transformer_motifs();
std::vector<Motif> quantized_motifs();

/// One that stands alone, and is tame enough to be judged in bfloat16.
void mixed_precision_network(Draft& d);

/// Those in which exactness decides. Each stands alone, on a faithful draft.
std::vector<Motif> exact_motifs();

/// Those whose rules fire only on tensors that outgrow the cache.
std::vector<Motif> large_motifs();

Value* activation(Draft& d, Value* x);
Value* transposed(Draft& d, Value* x, const Ints& order);

/// x * factor, or x / (1 / factor).
Value* scaled(Draft& d, Value* x, double factor);

}  // namespace graphopt::fuzz
