#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "ops/definition.h"

namespace graphopt::ops {

/// Decision trees, on rows of float32 or float64. Their leaves' weights are combined in that type and in the
/// order of the trees, since a tie may decide a label. Splits are numbered first, and then the leaves.
struct Forest : Definition<Forest> {
  static constexpr std::string_view kName = "Forest";
  static constexpr bool kIsStandard = false;

  enum Input : uint8_t {
    Rows,
    Roots,
    Splits,      ///< int32, with a Split in each row.
    Thresholds,  ///< One for each split, and after them the members of all sets.
    LeafStarts,  ///< Where each leaf's entries start in the next two, and where the last ends.
    Targets,
    Weights,
  };

  struct Split {
    int32_t feature;
    /// For a feature that is at most the threshold or is in the set, and for any other. Both come later.
    std::array<int32_t, 2> children;
    int32_t nan_child;  ///< 0 or 1.
    int32_t first_member;
    int32_t members;  ///< They rise. With none, the threshold counts.
  };
  static constexpr int64_t kSplitWords = sizeof(Split) / sizeof(int32_t);

  enum class Aggregate : uint8_t { Sum, Min, Max };
  static constexpr std::array<std::string_view, 3> kAggregates{"SUM", "MIN", "MAX"};
  Aggregate aggregate = Aggregate::Sum;
  int64_t features = 0;  ///< The fewest that a row may have.
  int64_t targets = 1;

  Fields fields() {
    return {{"aggregate", aggregate, kAggregates}, {"features", features}, {"targets", targets}};
  }
  static Signature describe() {
    return {.inputs = {kReals.decisive(), kIndices, kIndices, kReals, kIndices, kIndices, kReals}};
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// The constant inputs of a Forest, which have been checked against each other.
template <class Real>
class Trees {
 public:
  Trees(const Forest& op, Inputs inputs);

  std::span<const int32_t> roots() const { return roots_; }
  std::span<const Forest::Split> splits() const { return splits_; }
  size_t leaves() const { return leaf_starts_.size() - 1; }
  Real threshold(size_t split) const { return thresholds_[split]; }

  int32_t child_for(Real x, size_t node) const {
    const Forest::Split& split = splits_[node];
    if (std::isnan(x)) return split.children[split.nan_child];
    const bool holds = split.members == 0 ? x <= thresholds_[node]
                                          : std::ranges::binary_search(
                                                thresholds_.subspan(split.first_member, split.members), x);
    return split.children[holds ? 0 : 1];
  }

  size_t leaf_for(const Real* row, size_t node) const {
    while (node < splits_.size()) node = child_for(row[splits_[node].feature], node);
    return node - splits_.size();
  }

  // A score that no leaf has reached is NaN in between, unless it is a sum.
  void begin(std::span<Real> scores) const { std::ranges::fill(scores, is_sum() ? 0 : NAN); }
  void end(std::span<Real> scores) const {
    if (!is_sum()) std::ranges::replace_if(scores, [](Real score) { return std::isnan(score); }, 0);
  }

  void add_leaf(size_t leaf, Real* scores) const {
    for (int32_t i = leaf_starts_[leaf]; i < leaf_starts_[leaf + 1]; ++i) {
      Real& score = scores[targets_[i]];
      score = is_sum()                               ? score + weights_[i]
              : aggregate_ == Forest::Aggregate::Min ? std::fmin(score, weights_[i])
                                                     : std::fmax(score, weights_[i]);
    }
  }

 private:
  bool is_sum() const { return aggregate_ == Forest::Aggregate::Sum; }

  Forest::Aggregate aggregate_;
  std::span<const int32_t> roots_;
  std::span<const Forest::Split> splits_;
  std::span<const Real> thresholds_;
  std::span<const int32_t> leaf_starts_;
  std::span<const int32_t> targets_;
  std::span<const Real> weights_;
};

extern template class Trees<float>;
extern template class Trees<double>;

}  // namespace graphopt::ops
