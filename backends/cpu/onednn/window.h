#pragma once

#include <algorithm>

#include "ops/window.h"

namespace graphopt::cpu::onednn {

/// A window in oneDNN's terms: dilations count from 0, and what ceil_mode adds is padding.
struct WindowLists {
  explicit WindowLists(const ops::WindowGeometry& geometry) {
    for (const ops::WindowAxis& axis : geometry) {
      kernel.push_back(axis.kernel);
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation - 1);
      pads_before.push_back(axis.pad_before);
      pads_after.push_back(axis.pad_after + std::max<int64_t>(axis.overhang(), 0));
    }
  }

  ir::Ints kernel;
  ir::Ints strides;
  ir::Ints dilations;
  ir::Ints pads_before;
  ir::Ints pads_after;
};

/// Whether oneDNN's windows cover this input: float32, one to three spatial axes, and sizes that fit an int.
inline bool takes_windows(const ir::Type& input, const ir::Type& output) {
  return input.element() == ElementType::Float32 && input.rank() <= 5 &&
         std::max(input.byte_size(), output.byte_size()) / sizeof(float) <= INT32_MAX;
}

}  // namespace graphopt::cpu::onednn
