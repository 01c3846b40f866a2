#pragma once

#include <span>

#include "ir/constant.h"

namespace graphopt::cpu {

/// The float32 tensor from which these blocks were copied into `packed`.
Tensor copy_back(std::span<const ir::CopiedBlock> blocks, const std::byte* packed, const Shape& shape);

}  // namespace graphopt::cpu
