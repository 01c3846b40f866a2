#pragma once

#include <cstddef>
#include <optional>

#include "cpu/microkernels/f32/functions.h"
#include "cpu/microkernels/f32/images.h"

namespace graphopt::cpu {

/// What happens to a kernel's results on their way to memory: late(early(result) + addend).
struct Activations {
  std::optional<Function> early;
  std::optional<Function> late;

  /// Whether they are cheap enough to be written into every kernel.
  bool only_clip() const { return !early && (!late || late->kind == Function::Kind::Clip); }
};

/// Those of a PRelu, one for each channel. A result's address tells its channel.
struct Slopes {
  const float* data = nullptr;
  const float* first_result = nullptr;
  Images results{};

  /// From that result's channel on.
  const float* of(const float* result) const {
    const size_t offset = (result - first_result) % results.image_floats();
    return data + offset / (results.pixels() * results.block) * results.block + offset % results.block;
  }
};

/// Where results go, and through which epilogue.
struct Sink {
  float* data;
  const float* addend = nullptr;  ///< Lies as the results do, and may be their memory.
  Activations activations;
  Slopes slopes;

  Sink at(size_t offset) const {
    return {data + offset, addend != nullptr ? addend + offset : nullptr, activations, slopes};
  }
};

}  // namespace graphopt::cpu
