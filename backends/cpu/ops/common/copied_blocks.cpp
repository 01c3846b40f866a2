#include "cpu/ops/common/copied_blocks.h"

#include "cpu/microkernels/f32/matrix_copy.h"

namespace graphopt::cpu {

Tensor copy_back(std::span<const ir::CopiedBlock> blocks, const std::byte* packed, const Shape& shape) {
  Tensor plain = Tensor::uninitialized(ElementType::Float32, shape);
  for (const ir::CopiedBlock& block : blocks) {
    copy_matrix({reinterpret_cast<const float*>(packed) + block.packed,
                 static_cast<int64_t>(block.packed_row_step), 1},
                {plain.data<float>() + block.plain, static_cast<int64_t>(block.plain_row_step),
                 static_cast<int64_t>(block.plain_column_step)},
                block.rows, block.columns);
  }
  return plain;
}

}  // namespace graphopt::cpu
