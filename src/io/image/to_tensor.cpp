#include <graphopt/image.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "io/camera/frame_map.h"
#include "platform/library_call.h"

namespace graphopt {
namespace {

FrameFormat format_of(const Tensor& image) {
  const Shape& shape = image.shape();
  const bool holds_samples = image.type() == ElementType::UInt8 || image.type() == ElementType::UInt16;
  if (!holds_samples || shape.size() != 3 || (shape[2] != 1 && shape[2] != 3) || image.size() == 0) {
    fail(ErrorCode::InvalidArgument,
         "an image is uint8[height,width,1 or 3], or uint16, with at least one pixel, not {}{}", image.type(),
         shape);
  }
  return {shape[2] == 1 ? PixelFormat::Grey : PixelFormat::Rgb, shape[0], shape[1]};
}

ImageOptions with_size(ImageOptions options, const FrameFormat& frame) {
  if (options.height == 0) options.height = frame.height;
  if (options.width == 0) options.width = frame.width;
  return options;
}

Tensor resize(const Tensor& image, ImageOptions options) {
  const ImagePlacement placement = place_image(image, options);
  if (options.type != ElementType::Float32 && options.type != ElementType::UInt8)
    fail(ErrorCode::InvalidArgument, "an image tensor holds float32 or uint8, not {}", options.type);
  if (options.type == ElementType::UInt8) {
    options.mean.fill(0);
    options.scale.fill(1);
  }
  const Shape shape = options.layout == ImageLayout::NCHW
                          ? Shape{1, options.channels, options.height, options.width}
                          : Shape{1, options.height, options.width, options.channels};
  Tensor floats = Tensor::uninitialized(ElementType::Float32, shape);
  const FrameMap map(format_of(image), options, placement);
  if (image.type() == ElementType::UInt16) {
    map.apply(image.data<uint16_t>(), floats.data<float>());
  } else {
    map.apply(image.data<uint8_t>(), floats.data<float>());
  }
  if (options.type == ElementType::Float32) return floats;

  Tensor bytes = Tensor::uninitialized(ElementType::UInt8, shape);
  std::transform(floats.data<float>(), floats.data<float>() + floats.size(), bytes.data<uint8_t>(),
                 [](float value) { return std::min(std::lrint(value), 255L); });
  return bytes;
}

}  // namespace

ImagePlacement place_image(const Tensor& image, const ImageOptions& options) {
  const FrameFormat frame = format_of(image);
  return library_call([&] { return place_frame(frame, with_size(options, frame)); });
}

Tensor image_to_tensor(const Tensor& image, const ImageOptions& options) {
  return library_call([&] { return resize(image, with_size(options, format_of(image))); });
}

}  // namespace graphopt
