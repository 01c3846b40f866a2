#pragma once

#include <cstddef>

namespace graphopt::cpu {

/// Where windows are at least this far apart, so many adjacent taps are added at once, by transposing them.
inline constexpr size_t kAdjacentTaps = 4;

/// What one tap of a window links: rows of adjacent elements of a column matrix, and the pixels that they
/// stand for, in some planes.
struct TapBox {
  struct Side {
    size_t offset;
    size_t plane_step;
    size_t row_step;
  };

  size_t planes;
  size_t rows;
  size_t length;
  Side columns;
  Side image;
  size_t stride;  ///< Between the pixels of a row.
  size_t room;    ///< How many pixels, from a row's first on, no other thread uses.

  size_t taps = 1;      ///< Or kAdjacentTaps.
  size_t tap_step = 0;  ///< In the columns.
};

/// For each plane, a number for each tap.
struct PlaneFactors {
  const float* data;
  size_t step;
};

/// Adds the columns, times their factors, to their pixels.
void add_to_image(const TapBox& box, const float* columns, PlaneFactors factors, float* image);

}  // namespace graphopt::cpu
