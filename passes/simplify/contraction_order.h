#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <vector>

// The order in which to contract the operands of an Einsum, two at a time.

namespace graphopt::passes {

inline constexpr size_t kLabelCount = 128;
using LabelSet = std::bitset<kLabelCount>;
using LabelSizes = std::array<double, kLabelCount>;

/// Its result takes the place of `first` in the list of operands, and `second`, which is later, is removed.
struct Contraction {
  size_t first;
  size_t second;
  LabelSet kept;  ///< The labels that another operand or the final result has too.
};

/// The cheapest order for a few operands. A longer list is first shortened greedily.
std::vector<Contraction> order_contractions(std::vector<LabelSet> operands, const LabelSet& result,
                                            const LabelSizes& sizes);

}  // namespace graphopt::passes
