#pragma once

#include <graphopt/tensor.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace graphopt {

/// An image as its file stores it.
struct StoredImage {
  Tensor pixels;
  std::string exif;  ///< From the TIFF header on; empty if the file has none.
};

StoredImage decode_jpeg(std::string_view bytes);
StoredImage decode_png(std::string_view bytes);

/// Memory for an image whose size a file's header claims. Refuses an absurd one.
Tensor allocate_image(int64_t height, int64_t width, int64_t channels);

}  // namespace graphopt
