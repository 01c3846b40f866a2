#pragma once

#include <memory>

#include "cpu/ops/common/tiled_op.h"

namespace graphopt::cpu {

/// Null unless the node is a float32 MaxPool or AveragePool that the microkernel can do in `region`.
std::unique_ptr<Tileable> tileable_pooling(const Node& node, Layout region);

}  // namespace graphopt::cpu
