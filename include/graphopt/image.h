#pragma once

#include <graphopt/export.h>
#include <graphopt/tensor.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// An image is a uint8 or uint16 tensor of shape [height, width, channels], with one channel (grey) or three
// (RGB). A uint16 sample counts as a pixel of 0 to 255 with a fraction: its value over 257.
// A frame that is already in memory needs no copy: Tensor::view(pixels, {height, width, 3}).

namespace graphopt {

struct TensorInfo;

/// Decodes a JPEG, PNG, WebP, BMP, TIFF, JPEG 2000 or binary PNM file, told apart by content, and turns it
/// upright by its orientation tag. Alpha is dropped, and 16-bit samples give uint16. More than 2^28 pixels
/// are refused, and so are animated WebP and TIFF with several pages.
GRAPHOPT_API Tensor load_image(const std::string& path);

/// The same for a file's bytes.
GRAPHOPT_API Tensor decode_image(const void* bytes, size_t size);

enum class ResizeMode {
  Stretch,     ///< Fills the tensor with the whole image, whatever its aspect ratio.
  Letterbox,   ///< Fits the whole image in the middle of the tensor, and fills the rest with a border.
  CenterCrop,  ///< Scales the image to cover the tensor, and keeps its middle.
};

/// "stretch", "letterbox" or "crop", and back from those in any letter case.
GRAPHOPT_API std::string_view to_string(ResizeMode mode);
GRAPHOPT_API ResizeMode resize_mode_named(std::string_view name);

enum class ImageLayout { NCHW, NHWC };

/// How an image becomes a model's input.
struct ImageOptions {
  /// The tensor's size. 0 keeps the image's.
  int64_t height = 0;
  int64_t width = 0;

  /// 3, or 1 for grey (0.299 R + 0.587 G + 0.114 B).
  int channels = 3;
  bool bgr = false;
  ImageLayout layout = ImageLayout::NCHW;

  /// Float32 holds (pixel - mean) * scale. UInt8 holds the pixels themselves, rounded.
  ElementType type = ElementType::Float32;

  /// For pixels from 0 to 255, in the order of the tensor's channels.
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> scale = {1.0F / 255, 1.0F / 255, 1.0F / 255};

  ResizeMode resize = ResizeMode::Stretch;

  /// The part of the short side that CenterCrop keeps: 0.875 resizes to 256 for a crop of 224.
  double crop_fraction = 1;

  /// The grey of Letterbox's border, before mean and scale.
  uint8_t border = 114;

  /// Resizing is bilinear with half-pixel centres. Antialiasing widens the filter when shrinking. If unset it
  /// is off for Letterbox, as in detectors' OpenCV code, and on otherwise, as in classifiers' Pillow code.
  std::optional<bool> antialias;

  /// What ImageNet classifiers are evaluated with: a 224 x 224 crop of 0.875, and ImageNet's statistics.
  static ImageOptions imagenet() {
    ImageOptions options;
    options.height = options.width = 224;
    options.mean = {0.485F * 255, 0.456F * 255, 0.406F * 255};
    options.scale = {1 / (0.229F * 255), 1 / (0.224F * 255), 1 / (0.225F * 255)};
    options.resize = ResizeMode::CenterCrop;
    options.crop_fraction = 0.875;
    return options;
  }
};

/// A tensor of shape [1, channels, height, width] or [1, height, width, channels].
GRAPHOPT_API Tensor image_to_tensor(const Tensor& image, const ImageOptions& options);

/// The tensor that a model's input takes. Its type, layout, channels and size are read off `input`; the
/// options give the size where that leaves it free. A fixed batch is filled with copies. An input that takes
/// frames gets the image as it is, in its order of colours.
GRAPHOPT_API Tensor fit_image(const Tensor& image, const TensorInfo& input, ImageOptions options = {});

/// The rectangle that the whole resized image takes, in the tensor's pixels. A crop's reaches past the edges.
struct ImagePlacement {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;
};

/// Where image_to_tensor() puts the image. A detection at x lies at (x - left) * image width / width in it.
GRAPHOPT_API ImagePlacement place_image(const Tensor& image, const ImageOptions& options);

}  // namespace graphopt
