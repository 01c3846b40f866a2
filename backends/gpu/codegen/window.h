#pragma once

#include <string>

#include "gpu/codegen/view.h"
#include "ops/common/window.h"

namespace graphopt::gpu::codegen {

/// Refuses padding that 32-bit coordinates cannot span.
std::string window_refusal(const ops::WindowGeometry& geometry);

/// What each tap of each window reads. The image's last axes, the spatial ones, become those of the result,
/// and the kernel's axes follow them. `result` is a shape that ends in those.
Source windows_of(TensorView image, const ops::Window& window, const ops::WindowGeometry& geometry,
                  const Extents& result);

}  // namespace graphopt::gpu::codegen
