#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cpu/microkernels/int8/gemm.h"
#include "cpu/ops/conv/int8/problem.h"

// The prepacked weights of our int8 convolutions.

namespace graphopt::cpu::int8 {

/// Neighbouring filters of one group, which form one panel of B.
struct Panel {
  size_t index;
  size_t first_filter;
  size_t filters;
  size_t vectors;
  size_t first_vector;  ///< Among those of all panels.
};

std::vector<Panel> cut_into_panels(const Problem& problem);

inline size_t count_vectors(std::span<const Panel> panels) {
  return panels.back().first_vector + panels.back().vectors;
}

/// How `arrange` turns the weights of a filter into its `words` words.
struct Packing {
  std::string name;
  size_t words;
  std::function<void(const int16_t*, int32_t*)> arrange;

  /// Its inverse, with which the original weights can be released. It may be empty, and outlives the kernel.
  std::function<void(const int32_t*, int16_t*)> restore;
  bool has_groups = false;  ///< For Dot::Pmaddubsw.
};

/// Whether Dot::Pmaddubsw gains on a sample of the panels. The answer is cached with
/// the weights for as long as it is held.
std::shared_ptr<const bool> gains_from_pmaddubsw(const Problem& problem, std::span<const Panel> panels,
                                                 const Packing& packing);

/// The panels, then the sum of every filter's weights, and then each panel's table of WordGroups, if any.
class PrepackedWeights {
 public:
  PrepackedWeights(const Problem& problem, std::span<const Panel> panels, const Packing& packing,
                   Workers workers);

  const int32_t* words_of(const Panel& panel) const { return data() + words_offset(panel); }
  const int32_t* sums_of(const Panel& panel) const { return data() + sums_offset(panel); }
  const WordGroup* groups_of(const Panel& panel) const {
    return reinterpret_cast<const WordGroup*>(data() + tables_offset()) + panel.index * words_;
  }

 private:
  /// A panel's words in their original order, filter by filter.
  std::vector<int32_t> arranged(const Panel& panel) const;
  std::function<Tensor()> unpacker(const Problem& problem, std::span<const Panel> panels,
                                   const Packing& packing) const;

  const int32_t* data() const { return reinterpret_cast<const int32_t*>(bytes_.get()); }
  size_t words_offset(const Panel& panel) const { return panel.first_vector * lanes_ * words_; }
  size_t sums_offset(const Panel& panel) const { return (vectors_ * words_ + panel.first_vector) * lanes_; }
  size_t tables_offset() const { return vectors_ * lanes_ * (words_ + 1); }

  size_t lanes_;
  size_t vectors_;
  size_t words_;
  bool has_groups_;
  std::shared_ptr<const std::byte> bytes_;
};

}  // namespace graphopt::cpu::int8
