#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "cpu/microkernels/f32/resize_lrn.h"
#include "ops/image/resize.h"

namespace graphopt::cpu {

/// Equally many taps for each of some neighbouring positions. It borrows its memory.
struct TapTable {
  /// Makes `count` runs of `length` results, from the position `first` on.
  void apply(const float* x, size_t first, size_t count, size_t length, float* y) const;

  size_t first_position = 0;
  size_t per_position = 1;
  const Tap* taps = nullptr;

  /// Null unless exactness decides: as floats the weights do not add up to one.
  const double* exact_weights = nullptr;

  // The least and the greatest of the taps' offsets.
  size_t lowest = SIZE_MAX;
  size_t highest = 0;
};

/// The taps along one axis of a linear or cubic Resize. A short axis keeps them in a table. Those of a long
/// one are computed in blocks, in a task's scratch memory.
class AxisTaps {
 public:
  /// `changed` is null for an axis that stays as it is. The input's elements are `step` apart along it.
  AxisTaps(const ops::Resize& op, const ops::Resize::Axis* changed, size_t positions, size_t step,
           bool is_exact);

  bool changes_axis() const { return axis_.has_value(); }
  bool is_kept() const { return memory_ != nullptr; }

  /// An estimate.
  size_t taps_per_position() const { return is_kept() ? kept_.per_position : most_ - 1; }

  /// How many positions table() can cover.
  size_t block() const { return block_; }
  size_t scratch_bytes() const { return is_kept() ? 0 : table_bytes(); }
  TapTable table(size_t first, size_t count, std::byte* scratch) const {
    return is_kept() ? kept_ : compute(first, count, scratch);
  }

 private:
  size_t table_bytes() const;
  TapTable compute(size_t first, size_t count, std::byte* memory) const;

  const ops::Resize* op_;
  std::optional<ops::Resize::Axis> axis_;
  size_t step_;
  bool is_exact_;
  size_t most_;  // Taps for one position.
  size_t block_;
  std::shared_ptr<std::byte> memory_;
  TapTable kept_;
};

}  // namespace graphopt::cpu
