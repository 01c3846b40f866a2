#pragma once

#include <optional>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/select/registry.h"
#include "ops/common/window.h"

namespace graphopt::cpu {

/// Whether this layout keeps a whole vector of channels together, as our convolution and pooling microkernels
/// need.
bool suits_vectors(Layout layout);

/// A static tensor of rank 3 or 4; a signal is an image of one row.
Images images_of(const ir::Type& type, Layout layout);

/// A static tensor in its own layout, with all spatial axes as one row.
Images flat_images(const ir::Type& type);

/// Of a MaxPool, an AveragePool or a QuantizedAveragePool.
ops::WindowGeometry pooling_geometry(const Node& node);

/// Whether its stride, dilation and padding are small enough for the kernels' 32-bit offsets.
bool is_modest(const ops::WindowAxis& axis);

/// Whether some window lies wholly in the padding.
bool misses_input(const ops::WindowAxis& axis);

/// How many taps of the window that begins at `start` lie before a position.
int64_t taps_before(const ops::WindowAxis& axis, int64_t start, int64_t position);

/// Nothing for other ranks, or beyond the sizes that the kernels' offsets can hold.
std::optional<Sliding> sliding_of(const ir::Type& input, const ir::Type& output,
                                  const ops::WindowGeometry& window, Layout layout);

}  // namespace graphopt::cpu
