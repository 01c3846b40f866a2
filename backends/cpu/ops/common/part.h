#pragma once

#include <optional>
#include <span>

#include "cpu/select/registry.h"

// For a kernel that runs other kernels as its parts.

namespace graphopt::cpu {

/// Where a part's input lies. With nothing set, it is absent or prepacked.
struct PartInput {
  std::optional<size_t> input;   ///< Of the whole.
  std::optional<size_t> offset;  ///< In the scratch memory of the whole.
  const Tensor* constant = nullptr;
};

struct PartMemory {
  SmallVector<PartInput, 8> inputs;

  /// Of its one output, in scratch memory. Without it, the part has the outputs of the whole.
  std::optional<size_t> output_offset;

  /// The scratch memory that comes before the part's own.
  size_t reserved_bytes = 0;
};

/// Binds a part, and gives its phases as those of the whole. A view is copied.
std::optional<BoundKernel> bind_part(const target::Kernel& part, const Operands& operands, PartMemory memory);

}  // namespace graphopt::cpu
