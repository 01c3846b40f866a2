#include "elements.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>

namespace graphopt::cli {
namespace {

template <class T>
T stored_at(const Tensor& tensor, size_t index) {
  return static_cast<const T*>(tensor.raw_data())[index];
}

/// The bits of an element of at most one byte.
int bits_at(const Tensor& tensor, size_t index) {
  const size_t width = bit_width(tensor.type());
  const size_t offset = index * width;
  return (stored_at<uint8_t>(tensor, offset / 8) >> (offset % 8)) & ((1 << width) - 1);
}

int signed_bits_at(const Tensor& tensor, size_t index) {
  const int sign = 1 << (bit_width(tensor.type()) - 1);
  return (bits_at(tensor, index) ^ sign) - sign;
}

/// Decodes a finite number made of a sign, an exponent and a fraction.
double small_float(int bits, int exponent_bits, int fraction_bits, int bias) {
  const int one = 1 << fraction_bits;
  const int fraction = bits & (one - 1);
  const int exponent = (bits >> fraction_bits) & ((1 << exponent_bits) - 1);
  const double magnitude =
      std::ldexp(exponent == 0 ? 2 * fraction : one + fraction, exponent - bias - fraction_bits);
  return (bits >> (exponent_bits + fraction_bits)) != 0 ? -magnitude : magnitude;
}

double small_float_at(const Tensor& tensor, size_t index) {
  const int bits = bits_at(tensor, index);
  switch (tensor.type()) {
    case ElementType::Float8E4M3FN:
      return (bits & 0x7F) == 0x7F ? NAN : small_float(bits, 4, 3, 7);
    case ElementType::Float8E4M3FNUZ:
      return bits == 0x80 ? NAN : small_float(bits, 4, 3, 8);
    case ElementType::Float8E5M2:  // The upper half of a float16.
      return static_cast<float>(Float16{static_cast<uint16_t>(bits << 8)});
    case ElementType::Float8E5M2FNUZ:
      return bits == 0x80 ? NAN : small_float(bits, 5, 2, 16);
    case ElementType::Float8E8M0:
      return bits == 0xFF ? NAN : std::ldexp(1.0, bits - 127);
    default:
      return small_float(bits, 2, 1, 1);
  }
}

}  // namespace

bool is_complex(ElementType type) {
  return type == ElementType::Complex64 || type == ElementType::Complex128;
}

bool is_floating(ElementType type) {
  return is_complex(type) || to_string(type).find("float") != std::string_view::npos;
}

double number_at(const Tensor& tensor, size_t index) {
  switch (tensor.type()) {
    case ElementType::Float32:
    case ElementType::Complex64:
      return stored_at<float>(tensor, index);
    case ElementType::Float64:
    case ElementType::Complex128:
      return stored_at<double>(tensor, index);
    case ElementType::Float16:
      return static_cast<float>(stored_at<Float16>(tensor, index));
    case ElementType::BFloat16:
      return static_cast<float>(stored_at<BFloat16>(tensor, index));
    case ElementType::Int64:
      return static_cast<double>(stored_at<int64_t>(tensor, index));
    case ElementType::UInt64:
      return static_cast<double>(stored_at<uint64_t>(tensor, index));
    case ElementType::Int32:
      return stored_at<int32_t>(tensor, index);
    case ElementType::UInt32:
      return stored_at<uint32_t>(tensor, index);
    case ElementType::Int16:
      return stored_at<int16_t>(tensor, index);
    case ElementType::UInt16:
      return stored_at<uint16_t>(tensor, index);
    case ElementType::Int8:
    case ElementType::Int4:
    case ElementType::Int2:
      return signed_bits_at(tensor, index);
    case ElementType::Bool:
    case ElementType::UInt8:
    case ElementType::UInt4:
    case ElementType::UInt2:
      return bits_at(tensor, index);
    default:
      return small_float_at(tensor, index);
  }
}

std::string text_at(const Tensor& tensor, size_t index) {
  switch (tensor.type()) {
    case ElementType::String:
      return fmt::format("{:?}", tensor.data<std::string>()[index]);
    case ElementType::Bool:
      return bits_at(tensor, index) != 0 ? "true" : "false";
    case ElementType::Int64:
      return fmt::to_string(stored_at<int64_t>(tensor, index));
    case ElementType::UInt64:
      return fmt::to_string(stored_at<uint64_t>(tensor, index));
    case ElementType::Float32:  // As a double it would show digits that it does not have.
    case ElementType::Complex64:
      return fmt::to_string(stored_at<float>(tensor, index));
    default:
      return fmt::to_string(number_at(tensor, index));
  }
}

}  // namespace graphopt::cli
