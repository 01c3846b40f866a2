#pragma once

#include <cstddef>
#include <optional>

#include "cpu/vector/functions.h"

namespace graphopt::cpu {

/// What happens to a kernel's results on their way to memory: late(early(result) + addend).
struct Activations {
  std::optional<Function> early;
  std::optional<Function> late;

  /// Whether they are cheap enough to be written into every kernel.
  bool only_clip() const { return !early && (!late || late->kind == Function::Kind::Clip); }
};

/// Where results go, and through which epilogue.
struct Sink {
  float* data;
  const float* addend = nullptr;  ///< Lies as the results do, and may be their memory.
  Activations activations;

  Sink at(size_t offset) const {
    return {data + offset, addend != nullptr ? addend + offset : nullptr, activations};
  }
};

}  // namespace graphopt::cpu
