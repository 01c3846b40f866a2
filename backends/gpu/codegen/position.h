#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/codegen/index.h"
#include "gpu/codegen/view.h"

namespace graphopt::gpu::codegen {

/// The neighbours that one work-item takes where it can load and store them as a float4.
inline constexpr int64_t kFloat4Lanes = 4;

/// The way of one counter through some axes, the last of them fastest.
class Walk {
 public:
  Walk() = default;
  Walk(const Extents& shape, const Axes& axes);

  /// Through all of a view, as it lies in memory.
  explicit Walk(const TensorView& view) : Walk(view.shape, memory_order(view)) {}

  Extent count() const;

  /// Axes that follow each other in memory are taken as one, so a walk in a tensor's own order divides
  /// nothing.
  Index offset(const Index& counter, const Extents& strides) const;

  /// How far its first step goes.
  int64_t first_stride(const Extents& strides) const;

  /// The largest n for which, in the whole class, each n steps pass over adjacent elements that start on a
  /// multiple of n.
  int64_t adjacent_steps(const TensorView& view) const;

  /// The largest n for which, in the whole class, each n steps stay at one offset.
  int64_t resting_steps(const Extents& strides) const;

  /// Whether each four steps cover one float4 of the source, all of it inside or outside.
  bool moves_as_float4(const Source& source) const;

  /// The same, or else one element.
  bool reads_as_float4(const Source& source) const;

 private:
  struct Leg {
    size_t axis;
    Extent size;
  };

  bool keeps_bounds(const Source& source) const;

  std::vector<Leg> legs_;  // The fastest first.
};

/// A point in a kernel's space, or a few neighbouring ones: its lanes.
class Position {
 public:
  /// Also says where it is on the walk's axes. The lanes, if this walk has them, are its next steps.
  Position with(const Index& counter, const Walk& walk, int64_t lanes = 1) const;

  /// The same position, where it exists only on a condition.
  Position provided(std::string condition) const;

  int64_t lanes() const { return lanes_; }
  bool lanes_coincide(const Extents& strides) const {
    return lane_walk_.resting_steps(strides) % lanes_ == 0;
  }

  Index offset(const Extents& strides) const;
  Index offset(const TensorView& view) const { return offset(view.strides) + view.origin; }
  Index coordinate(size_t axis) const { return offset(unit_strides(axis)); }

  /// The condition that it exists and lies within the bounds; empty if it always does.
  std::string inside(const std::vector<Bound>& bounds = {}) const;

 private:
  struct Counter {
    Index value;
    Walk walk;
  };

  std::vector<Counter> counters_;
  std::vector<std::string> conditions_;
  int64_t lanes_ = 1;
  Walk lane_walk_;
};

}  // namespace graphopt::gpu::codegen
