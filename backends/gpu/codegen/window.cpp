#include "gpu/codegen/window.h"

#include <algorithm>

#include "gpu/codegen/index.h"

namespace graphopt::gpu::codegen {

std::string window_refusal(const ops::WindowGeometry& geometry) {
  int64_t taps = 1;
  for (const ops::WindowAxis& axis : geometry) {
    taps *= axis.kernel;
    const int64_t reach =
        axis.pad_before + axis.input + axis.pad_after + std::max<int64_t>(axis.overhang(), 0);
    if (std::max(reach, taps) > kMaxIndex) return "its 32-bit indices do not span its windows";
  }
  return {};
}

Source windows_of(TensorView image, const ops::Window& window, const ops::WindowGeometry& geometry,
                  const Extents& result) {
  const bool pads_itself = window.auto_pad == ops::Window::AutoPad::SameUpper ||
                           window.auto_pad == ops::Window::AutoPad::SameLower;
  size_t spatial = image.shape.size() - geometry.size();
  size_t result_axis = result.size() - geometry.size();
  Source windows(std::move(image));
  TensorView& view = windows.view;
  for (const ops::WindowAxis& axis : geometry) {
    const bool is_free = view.shape[spatial].is_free();
    const Extent stride = view.strides[spatial];
    // With a stride, the size's remainder decides how far the windows reach.
    const bool reach_varies = is_free && axis.stride > 1;
    const Extent pad_before = reach_varies && pads_itself ? Extent::free(axis.pad_before) : axis.pad_before;
    const size_t tap = add_axis(view, axis.kernel, stride * axis.dilation);
    view.shape[spatial] = result[result_axis++];
    view.strides[spatial] = stride * axis.stride;
    view.origin += -(stride * pad_before);
    if (axis.pad_before > 0 || axis.pad_after + axis.overhang() > 0 ||
        (reach_varies && (pads_itself || window.ceil_mode || axis.pad_after > 0))) {
      Bound& bound = windows.bounds.emplace_back(
          Bound{Extents(tap + 1), -pad_before, is_free ? Extent::free(axis.input) : axis.input});
      bound.strides[spatial] = axis.stride;
      bound.strides[tap] = axis.dilation;
    }
    ++spatial;
  }
  return windows;
}

}  // namespace graphopt::gpu::codegen
