#include "compile/image_input.h"

#include <cstddef>
#include <cstring>

#include "base/fail.h"
#include "compile/model_interface.h"

namespace graphopt {
namespace {

[[noreturn]] void refuse(const TensorInfo& input, std::string_view need) {
  fail(ErrorCode::InvalidInput, "input {} is {}, but an image needs {}", quote(input.name),
       compiler::declared_type(input), need);
}

bool is_channel_count(int64_t size) { return size == 1 || size == 3; }

Tensor repeat(const Tensor& single, int64_t batch) {
  Shape shape = single.shape();
  shape[0] = batch;
  Tensor copies = Tensor::uninitialized(single.type(), shape);
  auto* bytes = static_cast<std::byte*>(copies.mutable_raw_data());
  for (int64_t i = 0; i < batch; ++i) {
    std::memcpy(bytes + (i * single.byte_size()), single.raw_data(), single.byte_size());
  }
  return copies;
}

Tensor as_frame(const Tensor& image, const TensorInfo& input) {
  const FrameFormat& format = input.frame->format;
  const ImagePlacement whole = place_image(image, {});
  if (input.shape.size() != 3) refuse(input, "frames of RGB, BGR or grey with no gap between their rows");
  if (whole.height != format.height || whole.width != format.width)
    refuse(input, text("that size, and this one is {} high and {} wide", whole.height, whole.width));
  const ImageOptions options{.channels = static_cast<int>(input.shape[2]),
                             .bgr = format.pixels == PixelFormat::Bgr,
                             .layout = ImageLayout::NHWC,
                             .type = ElementType::UInt8};
  return image_to_tensor(image, options).reshaped(input.shape);
}

}  // namespace

ImageOptions compiler::fitted_to(const TensorInfo& input, ImageOptions options) {
  if (input.type != ElementType::Float32 && input.type != ElementType::UInt8)
    refuse(input, "float32 or uint8");
  if (input.shape.size() != 4 && input.shape.size() != 3) refuse(input, "three or four dimensions");

  const Shape sizes(input.shape.end() - 3, input.shape.end());
  const bool channels_last = !is_channel_count(sizes[0]) && is_channel_count(sizes[2]);
  const int64_t channels = channels_last ? sizes[2] : sizes[0];
  if (channels >= 0 && !is_channel_count(channels)) refuse(input, "one or three channels");

  options.type = input.type;
  options.layout = channels_last ? ImageLayout::NHWC : ImageLayout::NCHW;
  options.channels = channels == 1 ? 1 : 3;
  const int64_t height = sizes[channels_last ? 0 : 1];
  const int64_t width = sizes[channels_last ? 1 : 2];
  if (height == 0 || width == 0) refuse(input, "at least one pixel");
  if (height > 0) options.height = height;
  if (width > 0) options.width = width;
  if (options.height == 0 || options.width == 0) refuse(input, "a size, which the image options may give");
  return options;
}

Tensor fit_image(const Tensor& image, const TensorInfo& input, ImageOptions options) {
  if (input.frame) return as_frame(image, input);
  const Tensor single = image_to_tensor(image, compiler::fitted_to(input, options));
  if (input.shape.size() == 3)
    return single.reshaped(Shape(single.shape().begin() + 1, single.shape().end()));
  return input.shape[0] > 1 ? repeat(single, input.shape[0]) : single;
}

}  // namespace graphopt
