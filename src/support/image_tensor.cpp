#include <graphopt/image.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "support/fail.h"

namespace graphopt {
namespace {

using Colour = std::array<float, 3>;

struct Size {
  int64_t height = 0;
  int64_t width = 0;
};

Size size_of(const Tensor& image) {
  const Shape& shape = image.shape();
  if (image.type() != ElementType::UInt8 || shape.size() != 3 || (shape[2] != 1 && shape[2] != 3) ||
      image.size() == 0) {
    fail(ErrorCode::InvalidArgument,
         "an image is uint8[height,width,1 or 3] with at least one pixel, not {}{}", image.type(), shape);
  }
  return {shape[0], shape[1]};
}

Size target_size(Size source, const ImageOptions& options) {
  if (options.height < 0 || options.width < 0) {
    fail(ErrorCode::InvalidArgument, "an image cannot be resized to {} x {}", options.width, options.height);
  }
  return {options.height > 0 ? options.height : source.height,
          options.width > 0 ? options.width : source.width};
}

int64_t whole_pixels(double length) {
  constexpr double kMaxLength = 0x1p48;
  if (length > kMaxLength)
    fail(ErrorCode::InvalidArgument, "an image cannot be resized to {} pixels a side", length);
  return std::max<int64_t>(static_cast<int64_t>(length), 1);
}

/// Rounds as Ultralytics does, so that a detector sees the pixels that it was evaluated on.
ImagePlacement letterbox(Size source, Size target) {
  const double ratio = std::min(static_cast<double>(target.height) / source.height,
                                static_cast<double>(target.width) / source.width);
  const int64_t height = whole_pixels(std::nearbyint(source.height * ratio));
  const int64_t width = whole_pixels(std::nearbyint(source.width * ratio));
  return {.top = (target.height - height) / 2,
          .left = (target.width - width) / 2,
          .height = height,
          .width = width};
}

/// Rounds as torchvision does, for the same reason.
ImagePlacement center_crop(Size source, Size target, double fraction) {
  if (!(fraction > 0 && fraction <= 1)) {
    fail(ErrorCode::InvalidArgument, "the crop fraction must be above 0 and at most 1, not {}", fraction);
  }
  // A fraction such as 224.0 / 232 must give 232 back.
  constexpr double kRoundingSlack = 1e-9;
  const double least_height = std::floor((target.height / fraction) + kRoundingSlack);
  const double least_width = std::floor((target.width / fraction) + kRoundingSlack);
  const int64_t height = whole_pixels(std::max(least_height, least_width * source.height / source.width));
  const int64_t width = whole_pixels(std::max(least_width, least_height * source.width / source.height));
  const auto margin = [](int64_t excess) { return static_cast<int64_t>(std::nearbyint(excess / 2.0)); };
  return {.top = -margin(height - target.height),
          .left = -margin(width - target.width),
          .height = height,
          .width = width};
}

/// The source pixels along one axis that make one resized pixel. A border pixel has none.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

/// One axis of a resize: `source` pixels become `resized`, which start at `offset` of the tensor's `target`.
struct Axis {
  int64_t source;
  int64_t resized;
  int64_t offset;
  int64_t target;
};

/// A triangle filter around each target pixel's centre.
std::vector<Taps> bilinear_taps(const Axis& axis, bool antialias) {
  const double step = static_cast<double>(axis.source) / axis.resized;
  const double radius = antialias ? std::max(step, 1.0) : 1.0;
  std::vector<Taps> all(axis.target);
  for (int64_t i = std::max<int64_t>(axis.offset, 0); i < std::min(axis.offset + axis.resized, axis.target);
       ++i) {
    const double centre = ((i - axis.offset + 0.5) * step) - 0.5;
    const int64_t last = std::min(static_cast<int64_t>(std::floor(centre + radius)), axis.source - 1);
    Taps& taps = all[i];
    taps.first = std::max<int64_t>(static_cast<int64_t>(std::ceil(centre - radius)), 0);
    double total = 0;
    for (int64_t j = taps.first; j <= last; ++j) {
      total += taps.weights.emplace_back(std::max(1 - (std::abs(j - centre) / radius), 0.0));
    }
    for (float& weight : taps.weights) weight /= total;
  }
  return all;
}

void blend_rows(const uint8_t* pixels, const Taps& taps, std::span<float> row) {
  std::ranges::fill(row, 0.0F);
  const uint8_t* source = pixels + (taps.first * row.size());
  for (const float weight : taps.weights) {
    for (float& sum : row) sum += weight * *source++;
  }
}

/// Grey comes out as three equal channels.
Colour blend_columns(std::span<const float> row, int64_t channels, const Taps& taps) {
  Colour colour{};
  size_t index = taps.first * channels;
  for (const float weight : taps.weights) {
    for (int64_t channel = 0; channel < channels; ++channel) colour[channel] += weight * row[index++];
  }
  return channels == 3 ? colour : Colour{colour[0], colour[0], colour[0]};
}

/// Stores RGB colours in the type, layout and channels that the options ask for.
class PixelWriter {
 public:
  PixelWriter(Size size, const ImageOptions& options) : options_(options) {
    if (options.channels != 1 && options.channels != 3) {
      fail(ErrorCode::InvalidArgument, "an image tensor has 1 or 3 channels, not {}", options.channels);
    }
    if (options.type != ElementType::Float32 && options.type != ElementType::UInt8) {
      fail(ErrorCode::InvalidArgument, "an image tensor holds float32 or uint8, not {}", options.type);
    }
    const bool planar = options.layout == ImageLayout::NCHW;
    tensor_ =
        Tensor::uninitialized(options.type, planar ? Shape{1, options.channels, size.height, size.width}
                                                   : Shape{1, size.height, size.width, options.channels});
    data_ = tensor_.mutable_raw_data();
    pixel_stride_ = planar ? 1 : options.channels;
    channel_stride_ = planar ? size.height * size.width : 1;
  }

  void write(int64_t pixel, Colour colour) {
    if (options_.channels == 1) {
      colour[0] = (0.299F * colour[0]) + (0.587F * colour[1]) + (0.114F * colour[2]);
    } else if (options_.bgr) {
      std::swap(colour[0], colour[2]);
    }
    for (int channel = 0; channel < options_.channels; ++channel) {
      const int64_t index = (pixel * pixel_stride_) + (channel * channel_stride_);
      if (options_.type == ElementType::Float32) {
        static_cast<float*>(data_)[index] =
            (colour[channel] - options_.mean[channel]) * options_.scale[channel];
      } else {
        static_cast<uint8_t*>(data_)[index] = std::min(std::lrint(colour[channel]), 255L);
      }
    }
  }

  const Tensor& tensor() const { return tensor_; }

 private:
  ImageOptions options_;
  Tensor tensor_;
  void* data_ = nullptr;
  int64_t pixel_stride_ = 0;
  int64_t channel_stride_ = 0;
};

Tensor resize(const Tensor& image, const ImageOptions& options) {
  const Size source = size_of(image);
  const Size target = target_size(source, options);
  const ImagePlacement place = place_image(image, options);
  PixelWriter writer(target, options);

  const bool antialias = options.antialias.value_or(options.resize != ResizeMode::Letterbox);
  const std::vector<Taps> rows =
      bilinear_taps({source.height, place.height, place.top, target.height}, antialias);
  const std::vector<Taps> columns =
      bilinear_taps({source.width, place.width, place.left, target.width}, antialias);
  Colour border;
  border.fill(options.border);

  // One row at a time, so that a large photo needs no large buffer.
  const int64_t channels = image.shape()[2];
  std::vector<float> blended(source.width * channels);
  int64_t pixel = 0;
  for (const Taps& row : rows) {
    blend_rows(image.data<uint8_t>(), row, blended);
    for (const Taps& column : columns) {
      const bool is_border = row.weights.empty() || column.weights.empty();
      writer.write(pixel++, is_border ? border : blend_columns(blended, channels, column));
    }
  }
  return writer.tensor();
}

}  // namespace

ImagePlacement place_image(const Tensor& image, const ImageOptions& options) {
  const Size source = size_of(image);
  const Size target = target_size(source, options);
  switch (options.resize) {
    case ResizeMode::Letterbox:
      return letterbox(source, target);
    case ResizeMode::CenterCrop:
      return center_crop(source, target, options.crop_fraction);
    case ResizeMode::Stretch:
      break;
  }
  return {.height = target.height, .width = target.width};
}

Tensor image_to_tensor(const Tensor& image, const ImageOptions& options) {
  return guarded([&] { return resize(image, options); });
}

}  // namespace graphopt
