#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/int8/elementwise.h"

// int8 pooling and Winograd transforms, in channels-last.

namespace graphopt::cpu::int8 {

/// The part of a window that lies inside the image. The steps are in bytes.
struct Patch {
  const uint8_t* first;
  size_t rows;
  size_t columns;
  size_t row_step;
  size_t column_step;
};

void max_pool(const Patch& patch, uint8_t* to, size_t channels, uint8_t flip);
void average_pool(const Patch& patch, uint8_t* to, size_t channels, U8QuantParams from, U8QuantParams params,
                  size_t divisor);

/// For the plain layout: the mean of each of `planes` runs of `pixels` bytes.
void average_planes(const uint8_t* image, uint8_t* to, size_t planes, size_t pixels, U8QuantParams from,
                    U8QuantParams params);

/// F(2x2, 3x3) needs only sums and halves, so with filters four times as large it is exact.
inline constexpr size_t kWinogradPoints = 16;

/// Neighbouring tiles in a row, and their transforms: a matrix of tiles by channels for each point.
struct TileRow {
  size_t count;
  size_t channels;
  size_t row_step;    ///< Of the image.
  size_t point_step;  ///< Of the transforms.
};

/// It reads and writes up to a vector too far, and writes the tiles in order.
void transform_tiles(const int16_t* image, int16_t* points, const TileRow& tiles);

/// The channels are whole vectors.
void restore_tiles(const int32_t* points, int32_t* image, const TileRow& tiles);

}  // namespace graphopt::cpu::int8
