#pragma once

#include <memory>

#include "cpu/ops/common/separable.h"
#include "ops/image/resize.h"

namespace graphopt::cpu {

/// One axis of a Resize. A short axis keeps its taps in a table. Those of a long one are computed in blocks,
/// in a task's scratch memory.
template <class T>
class TapFilter final : public AxisFilter {
 public:
  /// With `is_cropped_in_runs`, each run calls crop() first.
  TapFilter(const ops::Resize& op, const ops::Resize::Axis& axis, bool is_cropped_in_runs);

  void crop(double start, double end);

  /// The output positions that do not get the extrapolation value.
  Share inside() const { return inside_; }

  Share reads(Share positions) const override;
  size_t most_reads(size_t positions) const override;
  double taps() const override;
  size_t scratch_bytes() const override { return kept_ ? 0 : table_bytes(); }
  void apply(const filters::Lines& lines, std::byte* scratch) const override;

 private:
  double radius() const;
  size_t table_bytes() const;
  filters::TapTable<T> compute(size_t first, size_t count, std::byte* memory) const;
  void update();

  const ops::Resize& op_;
  ops::Resize::Axis axis_;
  bool is_cropped_in_runs_;
  size_t room_;   // For the taps of one position.
  size_t block_;  // The positions in a table.
  std::shared_ptr<std::byte> kept_;
  filters::TapTable<T> table_{};
  Share inside_{0, 0};
};

}  // namespace graphopt::cpu
