#pragma once

#include <graphopt/tensor.h>

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/functional/function_ref.h>

namespace graphopt {

/// For messages.
inline constexpr std::string_view kImageFormats = "JPEG, PNG, WebP, BMP, TIFF, JPEG 2000 or binary PNM";

/// An image as its file stores it.
struct StoredImage {
  Tensor pixels;
  int orientation = 1;  ///< As EXIF numbers it.
};

StoredImage decode_bmp(std::string_view bytes);
StoredImage decode_jpeg(std::string_view bytes);
StoredImage decode_jpeg2000(std::string_view bytes);
StoredImage decode_png(std::string_view bytes);
StoredImage decode_pnm(std::string_view bytes);
StoredImage decode_tiff(std::string_view bytes);
StoredImage decode_webp(std::string_view bytes);

/// Whether the file begins as an image of one of those formats.
bool is_image_file(const std::string& path);

/// Memory for an image whose size a file's header claims. Refuses an absurd one.
Tensor allocate_image(int64_t height, int64_t width, int64_t channels, ElementType type = ElementType::UInt8);

/// An image whose samples, which `sample(pixel, channel)` gives, go from 0 to `largest`. They are stretched
/// to 8 bits, or else to 16.
Tensor stretched_image(int64_t height, int64_t width, int64_t channels, uint32_t largest,
                       absl::FunctionRef<uint32_t(size_t, size_t)> sample);

}  // namespace graphopt
