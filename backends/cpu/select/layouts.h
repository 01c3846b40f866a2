#pragma once

#include <cstddef>

#include "cpu/select/family.h"
#include "ir/attribute.h"

// What the kernel families share about layouts and their costs.

namespace graphopt::cpu {

/// The blocked layout whose block is one vector of this processor.
Layout native_blocked_layout();

/// The layout of the region that the node has been put in.
Layout region_of(const Node& node);

/// Whether our own kernels can work on the type in `layout`. They leave padded blocks to oneDNN, which
/// relies on zeros in the padding. Only float32 lies in blocks.
bool fills_layout(const ir::Type& type, Layout layout);

/// Whether the type's memory is the same in `layout` as in the plain one, as for [N,C,1,1].
bool is_plain_in_memory(const ir::Type& type, Layout layout);

/// The physical axis that holds a logical one; for the channels of a blocked layout, the outer of two.
size_t physical_axis(size_t axis, size_t rank, Layout layout);

/// Wants the first input, and gives all outputs, in `region`. The other inputs are plain.
LayoutOffer offer_through(const Node& node, Layout region, double cost = 0);

/// Microseconds to read and write a tensor of this type once.
double traffic_cost(const ir::Type& type);

/// What writing a convolution's result costs beyond the blocked layout, whose stores are contiguous.
double writing_cost(const ir::Type& type, Layout layout);

/// Fewer elements than this are not worth another thread.
inline constexpr size_t kElementsPerThread = 8192;

}  // namespace graphopt::cpu
