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

Source windows_of(TensorView image, const ops::WindowGeometry& geometry) {
  size_t spatial = image.shape.size() - geometry.size();
  Source windows(std::move(image));
  TensorView& view = windows.view;
  for (const ops::WindowAxis& axis : geometry) {
    const int64_t stride = view.strides[spatial];
    const size_t tap = add_axis(view, axis.kernel, stride * axis.dilation);
    view.shape[spatial] = axis.output;
    view.strides[spatial] = stride * axis.stride;
    view.origin -= stride * axis.pad_before;
    if (axis.pad_before > 0 || axis.pad_after + axis.overhang() > 0) {
      Bound& bound = windows.bounds.emplace_back(Bound{Shape(tap + 1), -axis.pad_before, axis.input});
      bound.strides[spatial] = axis.stride;
      bound.strides[tap] = axis.dilation;
    }
    ++spatial;
  }
  return windows;
}

}  // namespace graphopt::gpu::codegen
