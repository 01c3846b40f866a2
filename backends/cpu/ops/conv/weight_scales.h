#pragma once

#include <memory>
#include <vector>

#include "cpu/microkernels/f32/paired_gemm.h"
#include "cpu/ops/conv/implicit_gemm_band.h"

namespace graphopt::cpu {

/// The scales with which the paired GEMM evens out the panels of an implicit GEMM: first its columns, and
/// then its rows. The panels stay as they are, so both algorithms share them.
class WeightScales {
 public:
  /// `gemm` has one group, and is prepacked.
  WeightScales(const ImplicitGemm& gemm, Workers workers);

  /// False if a weight is huge or not finite, or if a column skips inputs that others read. The identity
  /// would let the rounding errors of those inputs into its sum.
  bool suit_pairing() const { return floats()[2 * (depth_ + starts_.back())] != 0; }

  paired::Scales of_depth() const { return {floats(), floats() + depth_}; }

  paired::Scales of_panel(size_t panel) const {
    return paired::Scales{floats(), floats() + starts_.back()}.from(2 * depth_ + starts_[panel]);
  }

 private:
  ir::PrepackedWeight measure(const ImplicitGemm& gemm, Workers workers) const;
  const float* floats() const { return reinterpret_cast<const float*>(bytes_.get()); }

  size_t depth_;
  std::vector<size_t> starts_{0};  // Of each panel's columns, with their padding.
  std::shared_ptr<const std::byte> bytes_;
};

}  // namespace graphopt::cpu
