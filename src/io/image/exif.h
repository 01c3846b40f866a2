#pragma once

#include <graphopt/tensor.h>

#include <string_view>

namespace graphopt {

/// What comes before EXIF data in a JPEG file.
inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

/// The orientation, from 1 to 8, in EXIF data that starts at its TIFF header. Damaged metadata is no reason
/// to refuse a photo, so where none can be read the result is 1: upright.
int exif_orientation(std::string_view exif);

/// Turns an image that is stored in this orientation upright.
Tensor apply_orientation(const Tensor& image, int orientation);

}  // namespace graphopt
