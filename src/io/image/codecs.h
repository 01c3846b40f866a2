#pragma once

#include <graphopt/tensor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace graphopt {

/// For messages.
inline constexpr std::string_view kImageFormats = "JPEG, PNG, WebP, BMP or TIFF";

/// An image as its file stores it.
struct StoredImage {
  Tensor pixels;
  int orientation = 1;  ///< As EXIF numbers it.
};

StoredImage decode_bmp(std::string_view bytes);
StoredImage decode_jpeg(std::string_view bytes);
StoredImage decode_png(std::string_view bytes);
StoredImage decode_tiff(std::string_view bytes);
StoredImage decode_webp(std::string_view bytes);

/// Whether the file begins as an image of one of those formats.
bool is_image_file(const std::string& path);

/// Memory for an image whose size a file's header claims. Refuses an absurd one.
Tensor allocate_image(int64_t height, int64_t width, int64_t channels, ElementType type = ElementType::UInt8);

}  // namespace graphopt
