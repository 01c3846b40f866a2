#pragma once

#include <graphopt/tuning.h>

#include <vector>

#include "ir/graph.h"
#include "ops/conv/conv.h"
#include "ops/matmul/matmul.h"

// The ops with the trait `gemm_like`: convolutions and matrix multiplications. Nodes must have static types.

namespace graphopt::ops {

inline bool is_integer_gemm(const ir::Op& op) { return op.traits().gemm_like && op.traits().quantized; }

/// Null unless the op is a convolution, in floating point or in integers.
const Conv* as_conv(const ir::Op& op);

/// The transposes and factors of any matrix multiplication.
Gemm gemm_attributes(const ir::Op& op);

/// The sizes of each convolution and GEMM among the parts of a node, in their order.
std::vector<ProductShape> gemm_shapes(const ir::Node& node);

/// The multiply-adds that those take by definition, padding included.
double multiply_adds(const ir::Node& node);

}  // namespace graphopt::ops
