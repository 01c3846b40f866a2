#include <graphopt/image.h>

#include "support/exif.h"
#include "support/fail.h"
#include "support/file.h"
#include "support/image_codecs.h"

namespace graphopt {
namespace {

constexpr std::string_view kJpegSignature = "\xFF\xD8\xFF";
constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";

// Above any camera's photo, and under a gigabyte in memory.
constexpr int64_t kMaxPixels = int64_t{1} << 28;
constexpr int64_t kMaxSide = int64_t{1} << 20;

using Decoder = StoredImage (*)(std::string_view bytes);

Decoder decoder_for(std::string_view head) {
  if (head.starts_with(kJpegSignature)) return decode_jpeg;
  if (head.starts_with(kPngSignature)) return decode_png;
  if (head.empty()) fail(ErrorCode::InvalidInput, "it is empty");
  fail(ErrorCode::InvalidInput, "it is neither a JPEG nor a PNG image");
}

Tensor upright(const StoredImage& image) {
  return apply_orientation(image.pixels, exif_orientation(image.exif));
}

}  // namespace

Tensor allocate_image(int64_t height, int64_t width, int64_t channels) {
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxPixels) {
    fail(ErrorCode::InvalidInput,
         "it is too large at {} x {} pixels; the limits are {} on a side and {} in all", width, height,
         kMaxSide, kMaxPixels);
  }
  return Tensor::uninitialized(ElementType::UInt8, {height, width, channels});
}

Tensor load_image(const std::string& path) {
  const InputFile file(path);
  return guarded([&] { return text("cannot load {}", quote(path)); },
                 [&] {
                   // A video given by mistake is refused without being read.
                   const Decoder decode = decoder_for(file.head(kPngSignature.size()));
                   return upright(decode(file.head(file.size())));
                 });
}

Tensor decode_image(const void* bytes, size_t size) {
  if (bytes == nullptr && size > 0) fail(ErrorCode::InvalidArgument, "a null pointer cannot hold an image");
  const std::string_view content(static_cast<const char*>(bytes), size);
  return guarded([] { return "cannot decode the image"; },
                 [&] { return upright(decoder_for(content)(content)); });
}

}  // namespace graphopt
