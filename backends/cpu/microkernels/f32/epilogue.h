#pragma once

#include <cstddef>
#include <optional>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/f32/elementwise.h"

namespace graphopt::cpu {

/// The activations of an epilogue, which computes late(early(result) + residual).
struct Activations {
  std::optional<Function> early;
  std::optional<Function> late;

  /// Whether they are cheap enough to be inlined into every microkernel.
  bool only_clip() const { return !early && (!late || late->kind == Function::Kind::Clip); }
};

/// The slopes of a PRelu, one for each channel. A result's address gives its channel.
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

/// An epilogue bound to memory: what is applied to a microkernel's results, and where they are stored.
struct Epilogue {
  float* data;
  const float* residual = nullptr;  ///< Has the output's layout, and may alias it.
  Activations activations;
  Slopes slopes;

  Epilogue at(size_t offset) const {
    return {data + offset, residual != nullptr ? residual + offset : nullptr, activations, slopes};
  }
};

}  // namespace graphopt::cpu
