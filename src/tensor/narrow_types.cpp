#include "tensor/narrow_types.h"

#include <algorithm>
#include <cmath>

namespace graphopt {
namespace {

using enum ElementType;

/// A float with a sign, an exponent and a fraction. Codes leave out the sign.
struct Format {
  int sign;
  int fraction_bits;
  int bias;
  int largest;
  int infinity;  ///< What stands for it: a NaN where there is none, or else the largest.
  int nan;

  /// The formats that spell NaN as a negative zero.
  bool has_one_zero() const { return nan == sign; }
};

Format format_of(ElementType type) {
  switch (type) {
    case Float8E4M3FN:
      return {0x80, 3, 7, 0x7E, 0x7F, 0x7F};
    case Float8E4M3FNUZ:
      return {0x80, 3, 8, 0x7F, 0x80, 0x80};
    case Float8E5M2:
      return {0x80, 2, 15, 0x7B, 0x7C, 0x7E};
    case Float8E5M2FNUZ:
      return {0x80, 2, 16, 0x7F, 0x80, 0x80};
    default:
      return {0x8, 1, 1, 0x7, 0x7, 0};
  }
}

constexpr int kPowerBias = 127;
constexpr int kPowerNan = 0xFF;

uint8_t encode_power_of_two(double value, Narrowing narrowing) {
  if (std::isnan(value)) return kPowerNan;
  const double magnitude = std::clamp(std::abs(value), 0x1p-200, 0x1p200);
  int exponent = std::ilogb(magnitude);
  const double significand = std::ldexp(magnitude, -exponent);
  if (narrowing.direction == Narrowing::Direction::Up && significand > 1) ++exponent;
  if (narrowing.direction == Narrowing::Direction::Nearest && significand >= 1.5) ++exponent;
  if (std::abs(exponent) > kPowerBias && !narrowing.saturate) return kPowerNan;
  return std::clamp(exponent, -kPowerBias, kPowerBias) + kPowerBias;
}

}  // namespace

bool is_narrow_float(ElementType type) {
  return (type >= Float8E4M3FN && type <= Float8E5M2FNUZ) || type == Float4E2M1 || type == Float8E8M0;
}

bool is_narrow_integer(ElementType type) {
  return type == Int4 || type == UInt4 || type == Int2 || type == UInt2;
}

double decode_narrow(ElementType type, uint8_t bits) {
  if (is_narrow_integer(type)) {
    const int sign = type == Int4 || type == Int2 ? 1 << (bit_width(type) - 1) : 0;
    return (bits ^ sign) - sign;
  }
  if (type == Float8E8M0) return bits == kPowerNan ? NAN : std::ldexp(1.0, bits - kPowerBias);

  const Format format = format_of(type);
  const int code = bits & (format.sign - 1);
  const int one = 1 << format.fraction_bits;
  const int exponent = code / one;
  double magnitude =
      std::ldexp(exponent == 0 ? 2 * code : one + code % one, exponent - format.bias - format.fraction_bits);
  if (code > format.largest) magnitude = code == format.infinity && code != format.nan ? INFINITY : NAN;
  if (format.has_one_zero() && bits == format.nan) magnitude = NAN;
  return (bits & format.sign) != 0 ? -magnitude : magnitude;
}

uint8_t encode_narrow_float(ElementType type, double value, Narrowing narrowing) {
  if (type == Float8E8M0) return encode_power_of_two(value, narrowing);
  const Format format = format_of(type);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return sign | format.nan;

  // The significand's leading one, and a carry out of it, add into the exponent field.
  const double magnitude = std::min(std::abs(value), 0x1p64);
  const int least = 1 - format.bias;
  const int exponent = magnitude == 0 ? least : std::max(std::ilogb(magnitude), least);
  int code = ((exponent - least) << format.fraction_bits) +
             static_cast<int>(std::nearbyint(std::ldexp(magnitude, format.fraction_bits - exponent)));
  if (code > format.largest) code = narrowing.saturate ? format.largest : format.infinity;
  return code == 0 && format.has_one_zero() ? 0 : sign | code;
}

uint8_t bits_at(const Tensor& tensor, size_t index) {
  const size_t width = bit_width(tensor.type());
  const uint8_t byte = static_cast<const uint8_t*>(tensor.raw_data())[index * width / 8];
  return (byte >> (index * width % 8)) & ((1U << width) - 1);
}

void set_bits_at(Tensor& tensor, size_t index, uint8_t bits) {
  const size_t width = bit_width(tensor.type());
  const size_t shift = index * width % 8;
  const unsigned mask = (1U << width) - 1;
  const unsigned replaced = (index + 1 == tensor.size() ? 0xFFU : mask) << shift;
  uint8_t& byte = static_cast<uint8_t*>(tensor.mutable_raw_data())[index * width / 8];
  byte = (byte & ~replaced) | ((bits & mask) << shift);
}

}  // namespace graphopt
