#include <graphopt/element_type.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace graphopt {
namespace {

struct Description {
  std::string_view name;
  size_t bits;
};

// In the order of the enumeration.
constexpr auto kDescriptions = std::to_array<Description>({
    {"undefined", 0},      {"float32", 32},   {"uint8", 8},
    {"int8", 8},           {"uint16", 16},    {"int16", 16},
    {"int32", 32},         {"int64", 64},     {"string", 8 * sizeof(std::string)},
    {"bool", 8},           {"float16", 16},   {"float64", 64},
    {"uint32", 32},        {"uint64", 64},    {"complex64", 64},
    {"complex128", 128},   {"bfloat16", 16},  {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8}, {"float8e5m2", 8}, {"float8e5m2fnuz", 8},
    {"uint4", 4},          {"int4", 4},       {"float4e2m1", 4},
    {"float8e8m0", 8},     {"uint2", 2},      {"int2", 2},
});

const Description& describe(ElementType type) {
  const auto index = static_cast<size_t>(type);
  return kDescriptions[index < kDescriptions.size() ? index : 0];
}

/// Rounds once, straight from double, to a 16-bit float with this many fraction bits.
template <int kFractionBits>
uint16_t narrow(double value) {
  constexpr int kExponentBits = 15 - kFractionBits;
  constexpr int kMinExponent = 2 - (1 << (kExponentBits - 1));
  constexpr int kInfinity = ((1 << kExponentBits) - 1) << kFractionBits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return sign | kInfinity | (1 << (kFractionBits - 1));
  if (std::isinf(value)) return sign | kInfinity;
  if (value == 0) return sign;

  // The significand's leading one, and a carry out of it, add into the exponent field.
  const int exponent = std::max(std::ilogb(value), kMinExponent);
  const double scaled = std::ldexp(std::abs(value), kFractionBits - exponent);
  // Unlike nearbyint(), this does not follow the host's rounding mode.
  const auto significand = static_cast<int>(scaled - std::remainder(scaled, 1.0));
  return sign | std::min(((exponent - kMinExponent) << kFractionBits) + significand, kInfinity);
}

}  // namespace

std::string_view to_string(ElementType type) noexcept { return describe(type).name; }

size_t bit_width(ElementType type) noexcept { return describe(type).bits; }

Float16 Float16::from(double value) noexcept { return {narrow<10>(value)}; }

Float16::operator float() const noexcept {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  const int wide_exponent = exponent == 31 ? 255 : exponent + 127 - 15;
  const float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                        : std::bit_cast<float>((wide_exponent << 23) | (fraction << 13));
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

BFloat16 BFloat16::from(double value) noexcept { return {narrow<7>(value)}; }

BFloat16::operator float() const noexcept { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace graphopt
