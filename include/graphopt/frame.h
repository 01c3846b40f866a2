#pragma once

#include <graphopt/export.h>
#include <graphopt/image.h>
#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// A camera's buffer as a model's input. docs/api.md has the arithmetic.

namespace graphopt {

/// NV12 is a plane of luma, and right after it one of U and V pairs for each 2 x 2 pixels.
enum class PixelFormat : uint8_t {
  Rgb,
  Bgr,
  Grey,
  Nv12,       ///< BT.601 with luma from 16 to 235, as OpenCV reads it.
  Nv12Bt709,  ///< The same range, with the coefficients of HD video.
  Nv12Full,   ///< BT.601 from 0 to 255, as in JPEG.
};

/// "rgb", "bgr", "grey", "nv12", "nv12-bt709" or "nv12-full".
GRAPHOPT_API std::string_view to_string(PixelFormat format);

/// From those names in any letter case, and from "gray".
GRAPHOPT_API PixelFormat pixel_format_named(std::string_view name);

/// Its functions refuse a pitch below a row's bytes, and odd sizes in NV12.
struct GRAPHOPT_API FrameFormat {
  PixelFormat pixels = PixelFormat::Rgb;
  int64_t height = 0;
  int64_t width = 0;

  /// The bytes from one row's start to the next, in both planes of NV12. 0 means that there is no gap.
  int64_t pitch = 0;

  /// Up to the last pixel: the last row needs no gap.
  size_t byte_size() const;

  /// Without gaps [height, width, channels], or [height * 3 / 2, width] for NV12. With gaps, [byte_size()].
  Shape shape() const;

  /// Borrows a buffer of `size` bytes, at any address. Refuses one that is too small.
  Tensor view(const void* bytes, size_t size) const;
};

/// Makes one of a model's inputs take frames.
struct FrameInput {
  FrameFormat format;

  /// Type, layout, channels and any fixed size are read off the model's input, as fit_image() does. A size
  /// that neither gives is the frame's.
  ImageOptions image;

  /// May be left out for a model with one input.
  std::string name;
};

/// An input that takes frames.
struct FrameInfo {
  FrameFormat format;

  /// Where the frame lies in the tensor that the network sees.
  ImagePlacement placement;
};

}  // namespace graphopt
