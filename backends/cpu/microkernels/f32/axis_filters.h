#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "cpu/microkernels/common/geometry.h"

// The microkernels of Resize and of separable pooling, which filter one axis at a time, in float or in
// double. A result does not depend on how the rows and runs around it are shaped.

namespace graphopt::cpu::filters {

/// Some rows along the filtered axis. Each position in them is a run of `inner` elements.
struct Lines {
  const std::byte* x;
  size_t x_step;  ///< From row to row, in elements.
  size_t origin;  ///< The input position at which x begins.
  std::byte* y;
  size_t y_step;
  size_t first;  ///< The output position at which y begins.
  size_t positions;
  size_t rows;
  size_t inner;
};

template <class T>
struct Tap {
  size_t source;
  T weight;
};

/// The taps of each position from Lines::first on.
template <class T>
struct TapTable {
  const Tap<T>* taps;
  const size_t* counts;
  size_t room;  ///< For each position.
};

/// What lies off the input is left out.
struct Window {
  Slide slide;
  size_t input;
  bool takes_maximum;  ///< And not the sum.

  // The positions whose windows lie wholly on the input.
  size_t first_inside;
  size_t end_inside;
};

/// Whether a vector can hold neighbouring positions of the windows that lie inside.
inline bool slides_in_vectors(const Slide& slide, size_t inner) {
  return slide.stride == 1 || (slide.stride == 2 && inner == 1);
}

template <class T>
struct Microkernels {
  /// Weighted sums. In double they round as the reference kernel's do.
  void (*blend)(const Lines& lines, const TapTable<T>& table);
  void (*slide)(const Lines& lines, const Window& window);
  void (*divide)(T* x, const T* divisors, size_t count);
};

template <class T>
Microkernels<T> microkernels();

/// Makes a dense row of y from those elements of each row. The sources must not fall.
void pick(std::span<const float* const> rows, std::span<const int32_t> sources, float* y);

// From and to float32, int8 or uint8. Integers are rounded to the nearest, and saturate.
void widen(ElementType type, const std::byte* from, size_t count, double* to);
void narrow(ElementType type, const double* from, size_t count, std::byte* to);

/// |x| ^ exponent, in place.
void raise_magnitudes(double* x, size_t count, int64_t exponent);
void take_square_roots(double* x, size_t count);

inline constexpr int kKeyIndexBits = 30;
inline constexpr uint64_t kKeyIndexMask = (uint64_t{1} << kKeyIndexBits) - 1;

/// Makes positive doubles that order the elements of x by value, NaN last, and equal ones by falling index.
/// The low bits are the index's complement.
void make_keys(const float* x, size_t first, size_t count, double* keys);

}  // namespace graphopt::cpu::filters
