#include "ops/attention/strided_matrices.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "ops/common/axes.h"

namespace graphopt::ops {
namespace {

/// One axis, with the outermost loop first, and none whose count is 1.
using AxisLoops = SmallVector<StridedMatrices::Loop, 2>;

std::optional<StridedMatrices::Loop> as_one_loop(const AxisLoops& loops) {
  if (loops.empty()) return StridedMatrices::Loop{1, 1};
  StridedMatrices::Loop whole{1, loops.back().stride};
  for (const auto& [count, stride] : std::views::reverse(loops)) {
    if (stride != whole.count * whole.stride) return std::nullopt;
    whole.count *= count;
  }
  return whole;
}

std::optional<StridedMatrices> matrices_along(std::span<const AxisLoops> axes, int64_t start,
                                              std::span<const int64_t> batch) {
  const size_t leading = axes.size() - 2;
  const auto down = as_one_loop(axes[leading]);
  const auto across = as_one_loop(axes.back());
  if (!down || !across) return std::nullopt;
  StridedMatrices matrices{down->count, across->count, down->stride, across->stride, start};
  for (size_t axis = 0; axis < batch.size(); ++axis) {
    if (axis + leading < batch.size() || axes[axis + leading - batch.size()].empty()) {
      if (batch[axis] > 1) matrices.loops.push_back({batch[axis], 0});
      continue;
    }
    for (const StridedMatrices::Loop& loop : axes[axis + leading - batch.size()])
      matrices.loops.push_back(loop);
  }
  return matrices;
}

}  // namespace

std::optional<StridedMatrices> StridedMatrices::in(const StridedView& view, const Dims& source,
                                                   std::span<const int64_t> batch) {
  // The least and the greatest index that the view reaches, and the stride, on each axis of the source.
  struct Reach {
    int64_t least;
    int64_t most;
    int64_t stride;
  };
  SmallVector<Reach, 4> reach(source.size());
  int64_t start = 0;
  int64_t stride = 1;
  for (size_t axis = source.size(); axis-- > 0; stride *= source[axis].value()) {
    const int64_t first = view.origin()[axis];
    if (first < 0 || first >= source[axis].value()) return std::nullopt;
    reach[axis] = {first, first, stride};
    start += first * stride;
  }
  SmallVector<AxisLoops, 4> axes;
  for (const StridedView::Axis& loops : view.axes()) {
    AxisLoops& own = axes.emplace_back();
    for (const StridedView::Loop& loop : loops) {
      const int64_t count = loop.extent(source).value();
      if (count == 1) continue;
      Reach& along = reach[loop.axis];
      (loop.step < 0 ? along.least : along.most) += (count - 1) * loop.step;
      if (count == 0 || along.least < 0 || along.most >= source[loop.axis].value()) return std::nullopt;
      own.push_back({count, loop.step * along.stride});
    }
  }
  return matrices_along(axes, start, batch);
}

std::optional<StridedMatrices> StridedMatrices::stored_as(const StridedView& view, const Dims& source) {
  struct Piece {
    int64_t axis;
    int64_t step;
    Loop stored;
  };
  SmallVector<Piece, 6> pieces;
  int64_t stride = 1;
  for (const StridedView::Axis& loops : std::views::reverse(view.axes())) {
    for (const StridedView::Loop& loop : std::views::reverse(loops)) {
      const int64_t count = loop.extent(source).value();
      if (count != 1)
        pieces.push_back({loop.axis, loop.step, {count, std::exchange(stride, stride * count)}});
    }
  }
  std::ranges::sort(pieces, {}, &Piece::step);
  SmallVector<AxisLoops, 4> axes(source.size());
  SmallVector<int64_t, 4> covered(source.size(), 1);
  for (const auto& [axis, step, stored] : pieces) {
    if (step != covered[axis]) return std::nullopt;
    covered[axis] *= stored.count;
    axes[axis].insert(axes[axis].begin(), stored);
  }
  if (!std::ranges::equal(source, covered, {}, &Dim::value) ||
      std::ranges::any_of(view.origin(), [](int64_t first) { return first != 0; }))
    return std::nullopt;
  return matrices_along(axes, 0, std::span<const int64_t>(covered).first(covered.size() - 2));
}

std::optional<StridedMatrices> StridedMatrices::listed_in(std::span<const int64_t> flat,
                                                          std::span<const int64_t> batch) {
  std::optional<StridedMatrices> matrices;  // Never moved, which GCC 12 would warn about.
  constexpr int64_t kHeader = 4;
  if (std::ssize(flat) != kHeader + size_of(batch)) return matrices;
  matrices.emplace();
  matrices->rows = flat[0];
  matrices->columns = flat[1];
  matrices->row_step = flat[2];
  matrices->column_step = flat[3];
  matrices->offsets = flat.subspan(kHeader);
  return matrices;
}

int64_t StridedMatrices::offset(int64_t matrix) const {
  if (!offsets.empty()) return offsets[matrix];
  int64_t offset = start;
  for (const auto& [count, stride] : std::views::reverse(loops))
    offset += std::exchange(matrix, matrix / count) % count * stride;
  return offset;
}

MatrixBatch StridedMatrices::tabulated(int64_t count) const {
  MatrixBatch batch{rows, columns, row_step, column_step, first_integers(count)};
  for (int64_t& entry : batch.offsets) entry = offset(entry);
  return batch;
}

}  // namespace graphopt::ops
