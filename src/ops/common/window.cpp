#include "ops/common/window.h"

#include <algorithm>

#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::ops {
namespace {

int64_t at(const Ints& list, size_t index, int64_t fallback) { return list.empty() ? fallback : list[index]; }

bool is_same(Window::AutoPad mode) {
  return mode == Window::AutoPad::SameUpper || mode == Window::AutoPad::SameLower;
}

}  // namespace

Fields Window::fields() {
  return {{"auto_pad", auto_pad, kAutoPads},
          {"kernel_shape", kernel_shape},
          {"strides", strides},
          {"dilations", dilations},
          {"pads", pads}};
}

bool Window::may_pad() const {
  return is_same(auto_pad) || std::ranges::any_of(pads, [](int64_t pad) { return pad != 0; });
}

void check_window_list(std::string_view name, const Ints& list, size_t length, int64_t least) {
  const bool in_range =
      std::ranges::all_of(list, [&](int64_t value) { return value >= least && value <= INT32_MAX; });
  if (list.size() != length || !in_range) {
    fail(ErrorCode::InvalidModel, "{} = {} must hold {} numbers from {} to 2^31", name, list, length, least);
  }
}

WindowGeometry Window::stated_axes(size_t rank, const Ints& kernel) const {
  if (rank < 3) fail(ErrorCode::InvalidModel, "its input needs a batch, channels and a spatial axis");
  const size_t spatial = rank - 2;
  check_window_list("the kernel's shape", kernel, spatial, 1);
  if (!strides.empty()) check_window_list("strides", strides, spatial, 1);
  if (!dilations.empty()) check_window_list("dilations", dilations, spatial, 1);
  if (!pads.empty()) check_window_list("pads", pads, 2 * spatial, 0);
  const bool is_explicit = auto_pad == AutoPad::NotSet;
  WindowGeometry axes(spatial);
  for (size_t i = 0; i < spatial; ++i) {
    axes[i] = {.kernel = kernel[i],
               .stride = at(strides, i, 1),
               .dilation = at(dilations, i, 1),
               .pad_before = is_explicit ? at(pads, i, 0) : 0,
               .pad_after = is_explicit ? at(pads, i + spatial, 0) : 0};
  }
  return axes;
}

Dims Window::output_dims(const Dims& input, const Ints& kernel) const {
  const WindowGeometry axes = stated_axes(input.size(), kernel);
  Dims dims = input;
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& axis = axes[i];
    Dim& dim = dims[i + 2];
    if (is_same(auto_pad)) {
      dim = dim.ceil_divide(axis.stride);
    } else {
      // ceil_mode adds a partial window, unless that would start behind the input.
      const int64_t slack = axis.pad_after - axis.extent();
      const int64_t reach =
          ceil_mode ? std::max(slack, std::min<int64_t>(slack + axis.stride - 1, -1)) : slack;
      dim = (dim + axis.pad_before + reach).floor_divide(axis.stride) + 1;
    }
    if (dim.is_static() && dim.value() < 1) {
      fail(ErrorCode::InvalidModel, "a window of {} does not fit into the size {} of axis {}", axis.extent(),
           input[i + 2], i + 2);
    }
  }
  return dims;
}

WindowGeometry Window::geometry(const Shape& input, const Ints& kernel) const {
  const Dims output = output_dims(ir::to_dims(input), kernel);
  WindowGeometry axes = stated_axes(input.size(), kernel);
  for (size_t i = 0; i < kernel.size(); ++i) {
    WindowAxis& axis = axes[i];
    axis.input = input[i + 2];
    axis.output = output[i + 2].value();
    if (is_same(auto_pad)) {
      const int64_t total = std::max<int64_t>(axis.overhang(), 0);
      axis.pad_before = auto_pad == AutoPad::SameUpper ? total / 2 : total - total / 2;
      axis.pad_after = total - axis.pad_before;
    }
  }
  return axes;
}

WindowTaps::WindowTaps(const WindowGeometry& geometry) {
  // Each axis refines every tap and every position that the axes before it made.
  for (const WindowAxis& axis : geometry) {
    Ints refined;
    const size_t count = element_count({tap_count, axis.kernel, output_count, axis.output});
    check_memory_limit(count * sizeof(int64_t));
    refined.reserve(count);
    for (int64_t tap = 0; tap < tap_count * axis.kernel; ++tap) {
      for (const int64_t outer : of_tap(tap / axis.kernel)) {
        for (int64_t position = 0; position < axis.output; ++position) {
          const int64_t source = position * axis.stride + tap % axis.kernel * axis.dilation - axis.pad_before;
          if (outer == kOverhang || source >= axis.input + axis.pad_after) {
            refined.push_back(kOverhang);
          } else if (outer == kPadding || source < 0 || source >= axis.input) {
            refined.push_back(kPadding);
          } else {
            refined.push_back(outer * axis.input + source);
          }
        }
      }
    }
    offsets = std::move(refined);
    tap_count *= axis.kernel;
    output_count *= axis.output;
  }
}

}  // namespace graphopt::ops
