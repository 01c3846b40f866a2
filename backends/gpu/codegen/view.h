#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "gpu/codegen/generator.h"

// A kernel runs through a space of axes: those of its result, then those that it sums over or looks up. It
// sees each tensor as a view of that space, in which an axis that the view lacks has the stride 0.

namespace graphopt::gpu::codegen {

using Axes = std::vector<size_t>;

/// From `first` up to `end`.
Axes axes_between(size_t first, size_t end);

/// Holds where 0 <= origin + coordinates . strides < limit.
struct Bound {
  Extents strides;
  Extent origin;
  Extent limit;
};

class Position;
class Writer;

/// A view that has elements only where all its bounds hold, as a window over padding does.
struct Source {
  Source(TensorView whole) : view(std::move(whole)) {}

  TensorView view;
  std::vector<Bound> bounds;

  /// Computes an element that is not stored as such. The view then tells only the order in memory.
  std::function<std::string(Writer&, const Position&)> decode;
};

/// Numbers that the generator has computed.
TensorView table_view(Tensor table);

/// Of an input whose elements the plan knows: whether another plan of its class may have others.
inline bool varies_with_sizes(const ir::Value* input) {
  return input != nullptr && input->generic != nullptr;
}

/// Strides that give the coordinate on one axis.
Extents unit_strides(size_t axis);

/// The axes that may be longer than 1, from the longest stride to the shortest.
Axes memory_order(const TensorView& view);

/// Whether both have one type and shape, and each element at the same offset.
bool lie_alike(const TensorView& a, const TensorView& b);

/// As NumPy broadcasts; a single element fits any shape.
TensorView broadcast_to(TensorView view, const Extents& shape);

/// Makes an axis two, the first of which has the size `parts`.
TensorView split_axis(TensorView view, size_t axis, int64_t parts);

/// Adds an axis behind the others, and returns it.
size_t add_axis(TensorView& view, Extent size, Extent stride);

/// Moves an axis's stride to a new axis, whose coordinate the kernel works out by itself. Returns that one.
size_t detach_axis(TensorView& view, size_t axis);

}  // namespace graphopt::gpu::codegen
