#include "io/camera/frame_format.h"

#include "base/fail.h"

namespace graphopt {
namespace {

constexpr int64_t kLongestSide = int64_t{1} << 30;

int64_t row_bytes(const FrameFormat& format) {
  return format.width * static_cast<int64_t>(is_nv12(format.pixels) ? 1 : colours_of(format.pixels));
}

int64_t rows_of(const FrameFormat& format) {
  return is_nv12(format.pixels) ? format.height / 2 * 3 : format.height;
}

}  // namespace

size_t pitch_of(const FrameFormat& format) {
  const auto& [pixels, height, width, pitch] = format;
  if (pixels > PixelFormat::Nv12Full) fail(ErrorCode::InvalidArgument, "the pixel format is unknown");
  if (height < 1 || width < 1 || height > kLongestSide || width > kLongestSide || pitch > kLongestSide) {
    fail(ErrorCode::InvalidArgument,
         "a frame cannot be {} high and {} wide, with a pitch of {}; each is 1 to 2^30", height, width,
         pitch);
  }
  if (is_nv12(pixels) && (height % 2 != 0 || width % 2 != 0))
    fail(ErrorCode::InvalidArgument, "an NV12 frame has even sizes, and cannot be {} high and {} wide",
         height, width);
  if (pitch != 0 && pitch < row_bytes(format)) {
    fail(ErrorCode::InvalidArgument, "the pitch is {} bytes, but a row of {} {} pixels takes {}", pitch,
         width, pixels, row_bytes(format));
  }
  return pitch != 0 ? pitch : row_bytes(format);
}

size_t FrameFormat::byte_size() const {
  const size_t step = pitch_of(*this);
  return (rows_of(*this) - 1) * step + row_bytes(*this);
}

Shape FrameFormat::shape() const {
  const auto step = static_cast<int64_t>(pitch_of(*this));
  if (step != row_bytes(*this)) return {static_cast<int64_t>(byte_size())};
  return is_nv12(pixels) ? Shape{rows_of(*this), width} : Shape{height, width, step / width};
}

Tensor FrameFormat::view(const void* bytes, size_t size) const {
  if (size < byte_size()) {
    fail(ErrorCode::InvalidInput,
         "the buffer has {} bytes, but a frame of {} that is {} high and {} wide, with a pitch of {}, takes "
         "{}",
         size, pixels, height, width, pitch_of(*this), byte_size());
  }
  return Tensor::view(ElementType::UInt8, bytes, shape());
}

// All follows from the shares of red and blue in luma.
YuvMatrix yuv_matrix(PixelFormat pixels) {
  const bool is_full = pixels == PixelFormat::Nv12Full;
  const float red = pixels == PixelFormat::Nv12Bt709 ? 0.2126F : 0.299F;
  const float blue = pixels == PixelFormat::Nv12Bt709 ? 0.0722F : 0.114F;
  const float green = 1 - red - blue;
  const float spread = 2 * (is_full ? 1 : 255.0F / 224);
  return {.black = is_full ? 0.0F : 16.0F,
          .gain = is_full ? 1 : 255.0F / 219,
          .red_v = spread * (1 - red),
          .green_u = -spread * (1 - blue) * blue / green,
          .green_v = -spread * (1 - red) * red / green,
          .blue_u = spread * (1 - blue)};
}

}  // namespace graphopt
