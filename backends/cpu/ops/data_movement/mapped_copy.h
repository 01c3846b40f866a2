#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cpu/ops/data_movement/axis_maps.h"
#include "cpu/ops/data_movement/physical.h"

namespace graphopt::cpu {

/// A copy into a dense result along axes that have margins, which take a fill value or listed positions.
class MappedCopy {
 public:
  /// `fill_input` holds the fill value, which is zero without one.
  MappedCopy(const AxisMaps& maps, const AxisStrides& strides, size_t element_bytes,
             std::optional<size_t> fill_input);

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
  void copy_row(const KernelCall& call, int64_t row, int64_t first, int64_t end, std::byte* to) const;
  void fill(const KernelCall& call, std::byte* to, int64_t units) const;

  size_t element_bytes_;
  std::optional<size_t> fill_input_;
  int64_t unit_;  // The bytes that are neighbours on both sides.
  int64_t start_ = 0;
  SmallVector<Axis, 4> axes_;
};

}  // namespace graphopt::cpu
