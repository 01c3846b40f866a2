#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/ops/data_movement/axis_maps.h"
#include "cpu/ops/data_movement/fill.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"

namespace graphopt::cpu {

/// A copy into a dense result along axes that have margins, which take a fill value or listed positions.
class MappedCopy {
 public:
  MappedCopy(const AxisMaps& maps, const AxisStrides& strides, const FillValue& fill);

  /// From the first input to the first output.
  Phase phase(int threads) &&;

 private:
  /// Its offsets are in bytes, from the first position between the margins.
  struct Axis {
    int64_t extent;
    int64_t stride;
    int64_t begin;
    int64_t end;
    std::vector<int64_t> listed;

    bool is_affine() const { return end - begin == extent; }

    /// Nothing for the fill value.
    std::optional<int64_t> offset(int64_t position) const;
  };

  void run(const KernelCall& call, int64_t unit, int64_t end) const;
  std::optional<int64_t> row_offset(int64_t row) const;

  /// The rows from this one on that lie at equal distances in the input, as far as they stay in cache.
  CopyLoop band_from(int64_t row, int64_t most_rows) const;
  void copy_band(const KernelCall& call, int64_t offset, CopyLoop rows, int64_t first, int64_t end,
                 std::byte* to) const;
  void fill(const KernelCall& call, std::byte* to, CopyLoop rows, int64_t units) const;

  FillValue fill_;
  int64_t unit_;  // The bytes that are neighbours on both sides.
  int64_t start_ = 0;
  SmallVector<Axis, 4> axes_;
};

}  // namespace graphopt::cpu
