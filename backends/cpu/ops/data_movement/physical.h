#pragma once

#include <cstddef>

#include "base/small_vector.h"
#include "cpu/select/registry.h"

// Where elements lie, in Dims, so that the same code proves things of a class and binds the sizes of a run.

namespace graphopt::cpu {

/// In elements, for each logical axis. Blocked channels have the stride of a block, and a last entry is that
/// of the channels within one.
using AxisStrides = SmallVector<ir::Dim, 8>;

AxisStrides dense_strides(const ir::Type& type);

/// Those of a window, if the input is one.
AxisStrides input_strides(const Operands& operands, size_t input);

inline size_t element_bytes(const ir::Type& type) { return bit_width(type.element()) / 8; }

/// With the node's own facts, whose sizes may be symbolic.
Operands symbolic_operands(const Node& node);

/// The inputs that only bind() reads, and for which a run therefore needs no memory.
std::vector<size_t> size_operands(const Node& node);

}  // namespace graphopt::cpu
