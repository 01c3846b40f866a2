#pragma once

#include <graphopt/tuning.h>

#include <vector>

#include "ir/graph.h"
#include "ops/conv/conv.h"
#include "ops/matmul/matmul.h"

// Convolutions and matrix products, seen as one kind of work. Nodes must have static types.

namespace graphopt::ops {

/// Of real numbers or of integers.
bool is_product(const ir::Op& op);
bool is_integer_product(const ir::Op& op);

/// Null unless the op is a convolution, of real numbers or of integers.
const Conv* as_conv(const ir::Op& op);

/// The flags and factors of any matrix product.
Gemm as_gemm(const ir::Op& op);

/// Those among the parts of a node, in their order.
std::vector<ProductShape> products_of(const ir::Node& node);

/// What their definitions take, padding included.
double multiply_adds(const ir::Node& node);

}  // namespace graphopt::ops
