#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ops/definition.h"

namespace graphopt::ops {

/// A sliding window along one spatial axis, with every default resolved.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
  int64_t pad_after;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }

  /// The input size that this many windows cover, which is a transposed convolution's output size.
  Dim transposed_size(const Dim& windows) const {
    return (windows - 1) * stride + extent() - pad_before - pad_after;
  }

  /// How far the last window reaches past the padding, as ceil_mode lets it. Negative if it stops short.
  int64_t overhang() const { return (output - 1) * stride + extent() - (pad_before + input + pad_after); }
};

using WindowGeometry = std::vector<WindowAxis>;

/// Refuses a list of another length, or with a number below `least` or past 2^31.
void check_window_list(std::string_view name, const Ints& list, size_t length, int64_t least);

/// The attributes that convolution and pooling share. An empty list means its default on every axis.
struct Window {
  enum class AutoPad : uint8_t { NotSet, Valid, SameUpper, SameLower };
  static constexpr std::array<std::string_view, 4> kAutoPads{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};

  AutoPad auto_pad = AutoPad::NotSet;
  Ints kernel_shape;
  Ints strides;
  Ints dilations;
  Ints pads;
  bool ceil_mode = false;

  /// All but ceil_mode, which only pooling has.
  Fields fields();

  /// Whether a window may lie partly outside the input.
  bool may_pad() const;

  /// As the attributes state them for an input of this rank; sizes and automatic padding are left at zero.
  WindowGeometry stated_axes(size_t rank, const Ints& kernel) const;

  /// [batch, channels, spatial...] after sliding `kernel` over `input`. Refuses attributes that do not fit.
  Dims output_dims(const Dims& input, const Ints& kernel) const;

  WindowGeometry geometry(const Shape& input, const Ints& kernel) const;
};

/// What each tap of each window reads.
struct WindowTaps {
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kOverhang = -2;

  int64_t tap_count = 1;
  int64_t output_count = 1;
  /// [tap][output position]: an offset into one input channel, or one of the two marks.
  Ints offsets{0};

  explicit WindowTaps(const WindowGeometry& geometry);

  std::span<const int64_t> of_tap(int64_t tap) const {
    return std::span(offsets).subspan(tap * output_count, output_count);
  }
};

}  // namespace graphopt::ops
