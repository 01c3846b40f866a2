#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/rounding.h"
#include "cpu/ops/reduction/row_groups.h"

namespace graphopt::cpu {

/// One segment of at most kTileRows neighbouring rows of a tensor [outer, length, inner].
struct RowTile {
  RowSpan rows;
  size_t outer;
  size_t column;
  size_t segment;
  size_t first;  ///< The segment's place in its row.

  /// Of the first row's element at `position`, in a tensor that has the same rows with that `length`.
  size_t offset(size_t length, size_t position = 0) const {
    return (outer * length + position) * rows.step + column;
  }

  size_t row() const { return offset(1); }
};

/// Divides the rows along a middle axis into tiles. Rows that are too few to keep many threads busy, or too
/// long for one task, are cut into segments. Those depend on the shape alone, so results may depend on them.
class RowTiles {
 public:
  static constexpr size_t kWholeRows = SIZE_MAX;

  explicit RowTiles(const ops::AxisSplit& rows, size_t shortest_segment = 1)
      : outer_(rows.outer), length_(rows.length), inner_(rows.inner), strips_(divide_up(inner_, kStrip)) {
    constexpr size_t kEnoughParts = 32;
    constexpr size_t kFewestElements = 1 << 16;
    constexpr size_t kMostElements = 1 << 20;
    const size_t elements = length_ * std::min(inner_, kStrip);
    const size_t wanted = std::max(divide_up(kEnoughParts, outer_ * strips_), elements / kMostElements);
    segments_ = std::bit_floor(
        std::max<size_t>(std::min({wanted, elements / kFewestElements, length_ / shortest_segment}), 1));
  }

  size_t length() const { return length_; }
  size_t rows() const { return outer_ * inner_; }
  size_t segments() const { return segments_; }
  size_t longest_segment() const { return divide_up(length_, segments_); }

  /// The same rows with another length.
  ops::AxisSplit resized(size_t length) const {
    return {static_cast<int64_t>(outer_), static_cast<int64_t>(length), static_cast<int64_t>(inner_)};
  }

  /// A phase that calls body(call, task, tile) on every tile.
  template <class Body>
  Phase phase(double microseconds, int threads, Body body) const {
    const size_t parts = outer_ * segments_ * strips_;
    const size_t tasks = target::tasks_for(parts, microseconds, threads);
    return {.tasks = tasks,
            .microseconds = microseconds,
            .run = [tiles = *this, parts, tasks, body = std::move(body)](const KernelCall& call,
                                                                         const Task& task) {
              for (Share left(parts, tasks, task.index); left.size() > 0;) body(call, task, tiles.take(left));
            }};
  }

 private:
  /// Interleaved rows are shared out in strips of this many, so that a thread reads long runs.
  static constexpr size_t kStrip = 256;

  /// The largest tile at the front of these parts, which lose it.
  RowTile take(Share& parts) const {
    const size_t part = parts.begin;
    if (inner_ == 1 && segments_ == 1) {
      parts.begin += std::min(parts.size(), kTileRows);
      return {{parts.begin - part, length_, 1}, part, 0, 0, 0};
    }
    const size_t column = part % strips_ * kStrip;
    const size_t segment = part / strips_ % segments_;
    const size_t count = std::min({parts.size() * kStrip, kTileRows, inner_ - column});
    const Share positions(length_, segments_, segment);
    parts.begin += divide_up(count, kStrip);
    return {{count, positions.size(), inner_}, part / strips_ / segments_, column, segment, positions.begin};
  }

  size_t outer_;
  size_t length_;
  size_t inner_;
  size_t strips_;
  size_t segments_;
};

/// Sums and products wrap around, so unsigned integers can use the microkernels of the signed ones.
inline ElementType as_signed(ElementType type) {
  if (type == ElementType::UInt32) return ElementType::Int32;
  return type == ElementType::UInt64 ? ElementType::Int64 : type;
}

}  // namespace graphopt::cpu
