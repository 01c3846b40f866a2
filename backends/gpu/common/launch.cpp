#include "gpu/common/launch.h"

#include "tensor/sizes.h"

namespace graphopt::gpu {

Operand operand_of(const ir::Node& node, size_t input) {
  if (const ir::ConstantPtr& constant = node.input(input)->constant()) return Weight{constant};
  return Input{input};
}

Scratch LaunchSequence::add_scratch(size_t bytes) {
  const Scratch part{round_up(scratch_bytes, kBufferAlignment), bytes};
  scratch_bytes = part.offset + bytes;
  return part;
}

}  // namespace graphopt::gpu
