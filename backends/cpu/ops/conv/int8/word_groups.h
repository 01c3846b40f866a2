#pragma once

#include <span>
#include <vector>

#include "cpu/microkernels/int8/gemm.h"

// pmaddubsw does twice the products of pmaddwd, but its sums have 16 bits. They are exact for as long as the
// positive weights in a sum, and the negative ones, stay within 128. Weights with one scale for the whole
// matrix are mostly so small that several words do.

namespace graphopt::cpu::int8 {

/// Cuts a panel of int8 weights, with `width` filters, into groups. The longest come first, so that the
/// processor can predict their lengths.
std::vector<WordGroup> group_words(std::span<const int32_t> panel, size_t width);

/// The microkernel's time for these groups, where Dot::Pmaddwd takes 1 for each of their words.
double relative_time_of(std::span<const WordGroup> groups);

/// Whether the microkernel, given these groups, stays within a row of as many words as the span has entries.
bool are_in_bounds(std::span<const WordGroup> groups);

/// The words that it takes up in the panel.
inline size_t size_of(WordGroup group) { return std::max<size_t>(group.words, 1); }

}  // namespace graphopt::cpu::int8
