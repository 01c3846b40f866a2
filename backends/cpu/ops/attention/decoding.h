#pragma once

#include "cpu/select/registry.h"
#include "ops/attention/attention.h"

// The form of attention for one query in each head.

namespace graphopt::cpu {

bool suits_decoding(const ops::Attention::Geometry& geometry);

BoundKernel bind_decoding(const ops::Attention& op, ops::Attention::Geometry geometry,
                          const Operands& operands, int threads);

}  // namespace graphopt::cpu
