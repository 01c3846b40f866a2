#pragma once

#include <cstddef>

#include "cpu/select/registry.h"
#include "ir/attribute.h"

// Helpers for stating a kernel's layouts and their costs.

namespace graphopt::cpu {

/// The blocked layout whose block is one vector of this processor.
Layout native_blocked_layout();

/// The layout that the layout passes have given the node.
Layout region_of(const Node& node);

/// Whether our own kernels can work on the type in `layout`. They leave padded blocks to oneDNN, which relies
/// on zeros in the padding. Only float32 can be blocked.
bool fills_layout(const ir::Type& type, Layout layout);

/// Whether the type's memory is the same in `layout` as in the plain one, as for [N,C,1,1].
bool is_plain_in_memory(const ir::Type& type, Layout layout);

/// The physical axis that holds a logical one; for the channels of a blocked layout, the outer of two.
size_t physical_axis(size_t axis, size_t rank, Layout layout);

/// An offer with the first input and all outputs in `region`, and the other inputs plain.
LayoutOffer offer_through(const Node& node, Layout region, double cost = 0);

/// Microseconds to read and write a tensor of this type once.
double traffic_cost(const ir::Type& type);

/// The extra cost of writing a convolution's result in `layout`, compared with the blocked layout, whose
/// stores are contiguous.
double writing_cost(const ir::Type& type, Layout layout);

}  // namespace graphopt::cpu
