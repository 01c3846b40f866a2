#include <graphopt/image.h>

#include <algorithm>
#include <array>
#include <limits>

#include "base/fail.h"
#include "io/image/codecs.h"
#include "io/image/exif.h"
#include "platform/file.h"

namespace graphopt {
namespace {

// Above any camera's photo, and at 8 bits under a gigabyte in memory.
constexpr int64_t kMaxPixels = int64_t{1} << 28;
constexpr int64_t kMaxSide = int64_t{1} << 20;

using namespace std::string_view_literals;
using Decoder = StoredImage (*)(std::string_view bytes);

struct Codec {
  std::string_view signature;  ///< With '?' for any byte.
  Decoder decode;
};

constexpr size_t kLongestSignature = 18;
constexpr auto kCodecs = std::to_array<Codec>({
    {"\xFF\xD8\xFF", decode_jpeg},
    {"\x89PNG\r\n\x1A\n", decode_png},
    {"RIFF????WEBP", decode_webp},
    {"BM?????????????\0\0\0"sv, decode_bmp},  // Text may begin with the letters, but has no header's size.
    {"II*\0"sv, decode_tiff},
    {"MM\0*"sv, decode_tiff},
    {"II+\0"sv, decode_tiff},  // BigTIFF.
    {"MM\0+"sv, decode_tiff},
    {"\0\0\0\x0CjP  \r\n"sv, decode_jpeg2000},
    {"\xFF\x4F\xFF\x51", decode_jpeg2000},  // A bare code stream.
    {"P5\n", decode_pnm},
    {"P5 ", decode_pnm},
    {"P6\n", decode_pnm},
    {"P6 ", decode_pnm},
});

/// Null for what is no image.
Decoder find_decoder(std::string_view head) {
  const auto fits = [](char wanted, char actual) { return wanted == '?' || wanted == actual; };
  for (const auto& [signature, decode] : kCodecs) {
    if (std::ranges::equal(signature, head.substr(0, signature.size()), fits)) return decode;
  }
  return nullptr;
}

Decoder decoder_for(std::string_view head) {
  if (const Decoder decode = find_decoder(head)) return decode;
  if (head.empty()) fail(ErrorCode::InvalidInput, "it is empty");
  fail(ErrorCode::InvalidInput, "it is no {} image", kImageFormats);
}

Tensor upright(const StoredImage& image) { return apply_orientation(image.pixels, image.orientation); }

}  // namespace

bool is_image_file(const std::string& path) {
  return find_decoder(InputFile(path).head(kLongestSignature)) != nullptr;
}

Tensor allocate_image(int64_t height, int64_t width, int64_t channels, ElementType type) {
  if (height < 1 || width < 1) fail(ErrorCode::InvalidInput, "it has no pixels");
  if (height > kMaxSide || width > kMaxSide || height * width > kMaxPixels) {
    fail(ErrorCode::InvalidInput,
         "it is too large at {} x {} pixels; the limits are {} on a side and {} in all", width, height,
         kMaxSide, kMaxPixels);
  }
  return Tensor::uninitialized(type, {height, width, channels});
}

Tensor stretched_image(int64_t height, int64_t width, int64_t channels, uint32_t largest,
                       absl::FunctionRef<uint32_t(size_t, size_t)> sample) {
  Tensor image =
      allocate_image(height, width, channels, largest > UINT8_MAX ? ElementType::UInt16 : ElementType::UInt8);
  const auto fill = [&]<class Sample>(Sample* to) {
    for (size_t i = 0; i < image.size(); ++i) {
      const uint64_t stored = std::min(sample(i / channels, i % channels), largest);
      to[i] = static_cast<Sample>((stored * std::numeric_limits<Sample>::max() + largest / 2) / largest);
    }
  };
  largest > UINT8_MAX ? fill(image.data<uint16_t>()) : fill(image.data<uint8_t>());
  return image;
}

Tensor load_image(const std::string& path) {
  const InputFile file(path);
  return guarded([&] { return text("cannot load {}", quote(path)); },
                 [&] {
                   // A video given by mistake is refused without being read.
                   const Decoder decode = decoder_for(file.head(kLongestSignature));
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
