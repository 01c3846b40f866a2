#pragma once

#include <algorithm>

#include "cpu/ops/common/window.h"
#include "ops/common/window.h"
#include "tensor/sizes.h"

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

/// oneDNN gives the groups of a convolution's filters an axis of their own.
inline Shape with_group_axis(Shape filters, int64_t groups) {
  if (groups == 1) return filters;
  filters[0] /= groups;
  filters.insert(filters.begin(), groups);
  return filters;
}

/// Whether oneDNN can slide this window: one to three spatial axes, and sizes that leave room in the
/// ints with which it computes addresses.
inline bool can_slide(const ops::WindowGeometry& geometry, const ir::Type& input, const ir::Type& output) {
  return geometry.size() <= 3 && std::ranges::all_of(geometry, is_modest) &&
         std::max(element_count(input.physical_shape()), element_count(output.physical_shape())) <= INT32_MAX;
}

}  // namespace graphopt::cpu::onednn
