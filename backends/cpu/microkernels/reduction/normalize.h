#pragma once

#include <cstddef>

#include "cpu/microkernels/reduction/rows.h"

// The microkernels of the normalizations. The templates are for float and double, and `y` may always be `x`.

namespace graphopt::cpu {

/// A scale, shift or centre for each element of some rows. A step of 0 repeats a row, or a row's first
/// element.
template <class T>
struct Coefficients {
  const T* data;
  size_t row_step;
  size_t column_step;  ///< 0 or 1.
};

struct Normalization {
  float epsilon = 0;
  bool centres = true;
  bool divides = false;  ///< By the deviation, which is slower than a factor, and keeps whole numbers.

  // Where not null, these receive a number for each row.
  float* means = nullptr;
  float* inverse_deviations = nullptr;
};

/// Normalizes each contiguous row to a mean square of 1, and to a mean of 0 if it is centred. Then scales and
/// shifts it.
template <class T>
void normalize_rows(const T* x, RowSpan rows, Normalization how, Coefficients<T> scale, Coefficients<T> shift,
                    T* y);

/// (x - centre) / divisor * scale + shift
template <class T>
struct Rescaling {
  Coefficients<T> centre;
  Coefficients<T> scale;
  Coefficients<T> shift;
  Coefficients<T> divisor{};  ///< Without data, nothing is divided.
};

/// For contiguous rows.
template <class T>
void rescale_rows(const T* x, RowSpan rows, const Rescaling<T>& how, T* y);

struct MeanAndVariance {
  double mean;
  double variance;
};

/// Interleaved rows are summed in one float32 run, so they should have at most this many elements.
inline constexpr size_t kLongestMeasuredAcross = 512;

void measure_rows(const float* x, RowSpan rows, MeanAndVariance* results);

}  // namespace graphopt::cpu
