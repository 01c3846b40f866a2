#pragma once

#include <span>

#include "ops/definition.h"

namespace graphopt::ops {

/// Between each row of A, [M,K], and each column of B, [K,N]. As a GEMM it would lose all digits for points
/// that are near each other and far from the origin.
struct SquaredDistances : Definition<SquaredDistances> {
  static constexpr std::string_view kName = "SquaredDistances";
  static constexpr bool kIsStandard = false;

  static Signature describe() { return {.inputs = {kReals, kReals}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// The probability of each class, from that of the first class in each pair (0,1), (0,2), ... It is the
/// second method of Wu, Lin and Weng (2004), and stops where LIBSVM does.
struct PairwiseCoupling : Definition<PairwiseCoupling> {
  static constexpr std::string_view kName = "PairwiseCoupling";
  static constexpr bool kIsStandard = false;
  int64_t classes = 2;

  Fields fields() { return {{"classes", classes}}; }
  static Signature describe() { return {.inputs = {kReals}}; }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

  size_t pairs() const { return classes * (classes - 1) / 2; }
  size_t scratch_size() const { return classes * (classes + 2); }
  void couple(const float* pair_wins, float* probabilities, std::span<double> scratch) const;
};

}  // namespace graphopt::ops
