#include "io/image/exif.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace graphopt {

int exif_orientation(std::string_view exif) {
  constexpr size_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;  // A tag and a type of two bytes each, a count and a value of four.
  constexpr size_t kValueOffset = 8;

  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return 1;

  // Past the end everything reads as 0, which is neither the tag nor an orientation.
  const auto read = [&](size_t offset, size_t bytes) {
    size_t value = 0;
    if (offset + bytes > exif.size()) return value;
    for (size_t i = 0; i < bytes; ++i) {
      value = (value << 8) | static_cast<uint8_t>(exif[offset + (big_endian ? i : bytes - 1 - i)]);
    }
    return value;
  };

  const size_t directory = read(4, 4);
  const size_t entries = read(directory, 2);
  for (size_t i = 0; i < entries; ++i) {
    const size_t entry = directory + 2 + (i * kEntryBytes);
    if (read(entry, 2) != kOrientationTag) continue;
    const size_t orientation = read(entry + kValueOffset, 2);
    if (orientation >= 1 && orientation <= 8) return static_cast<int>(orientation);
  }
  return 1;
}

Tensor apply_orientation(const Tensor& image, int orientation) {
  if (orientation == 1) return image;

  // Each orientation is a walk through the stored image: along which axes, and in which directions.
  const bool reverse_columns = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool reverse_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transpose = orientation >= 5;

  int64_t height = image.shape()[0];
  int64_t width = image.shape()[1];
  const auto pixel_bytes = static_cast<int64_t>(image.byte_size()) / (height * width);
  const int64_t start =
      ((reverse_rows ? (height - 1) * width : 0) + (reverse_columns ? width - 1 : 0)) * pixel_bytes;
  int64_t row_step = (reverse_rows ? -width : width) * pixel_bytes;
  int64_t column_step = reverse_columns ? -pixel_bytes : pixel_bytes;
  if (transpose) {
    std::swap(height, width);
    std::swap(row_step, column_step);
  }

  Tensor result = Tensor::uninitialized(image.type(), {height, width, image.shape()[2]});
  const uint8_t* source = static_cast<const uint8_t*>(image.raw_data()) + start;
  auto* target = static_cast<uint8_t*>(result.mutable_raw_data());
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      target = std::copy_n(source + ((y * row_step) + (x * column_step)), pixel_bytes, target);
    }
  }
  return result;
}

}  // namespace graphopt
