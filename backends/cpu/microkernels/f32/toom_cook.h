#pragma once

#include <array>
#include <cstddef>

// The constants of Winograd's transforms. A one-dimensional convolution with m results and t taps is a
// product of polynomials, evaluated at n = m + t - 1 points. Ours are pairs a and -a, which share most of
// their arithmetic; then 0, if n is even; then infinity.

namespace graphopt::cpu::winograd {

inline constexpr size_t kFewestPoints = 4;
inline constexpr size_t kMostPoints = 8;

/// Coefficients, from the constant one up.
using Polynomial = std::array<double, kMostPoints>;

struct Points {
  size_t count;
  std::array<double, 3> pairs;

  /// How many times larger the two-dimensional result's rounding error is than a plain sum's, at most.
  double error_growth;

  constexpr size_t pair_count() const { return (count - 1) / 2; }
  constexpr size_t infinity() const { return count - 1; }
  constexpr bool has_zero() const { return count % 2 == 0; }

  constexpr double operator[](size_t point) const {
    if (point >= 2 * pair_count()) return 0;
    return point % 2 == 0 ? pairs[point / 2] : -pairs[point / 2];
  }

  /// The product of (x - a) over the finite points, but for `skipped` of them from `first_skipped` on.
  constexpr Polynomial vanishing(size_t first_skipped = 0, size_t skipped = 0) const {
    Polynomial product{1};
    for (size_t point = 0; point < infinity(); ++point) {
      if (point >= first_skipped && point < first_skipped + skipped) continue;
      for (size_t i = kMostPoints; i-- > 0;)
        product[i] = (i > 0 ? product[i - 1] : 0) - (*this)[point] * product[i];
    }
    return product;
  }

  constexpr double power(size_t point, size_t exponent) const {
    return exponent == 0 ? 1 : (*this)[point] * power(point, exponent - 1);
  }

  /// What one of a filter's `taps` taps contributes to a point. This side takes all the divisions.
  constexpr double filter_factor(size_t point, size_t tap, size_t taps) const {
    if (point == infinity()) return tap + 1 == taps ? 1 : 0;
    double divisor = 1;
    for (size_t other = 0; other < infinity(); ++other)
      divisor *= other == point ? 1 : (*this)[point] - (*this)[other];
    return power(point, tap) / divisor;
  }
};

/// Short binary fractions, so that the constants of the input and output transforms are exact. A search over
/// those found these to give the least error: for six points, less than half that of the usual 1 and 2.
constexpr Points points_of(size_t count) {
  constexpr std::array<Points, 5> kAll{{{4, {1}, 1.7},
                                        {5, {0.375, 1.25}, 2.8},
                                        {6, {0.625, 1.5}, 5.4},
                                        {7, {0.25, 0.875, 1.75}, 11.3},
                                        {8, {0.5, 1, 2}, 20.6}}};
  return kAll[count - kFewestPoints];
}

/// The number of the two-dimensional point (y, x). Those that are finite on both axes come first, then those
/// at infinity across, then down, then both: with a stride, each of the four kinds has a depth of its own.
constexpr size_t point_number(size_t count, size_t y, size_t x) {
  const size_t finite = count - 1;
  if (y < finite) return x < finite ? y * finite + x : finite * finite + y;
  return finite * count + x;
}

}  // namespace graphopt::cpu::winograd
