#pragma once

#include <graphopt/export.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace graphopt {

/// The values are those of ONNX's TensorProto.DataType.
enum class ElementType {
  Undefined = 0,
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  String = 8,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  Complex64 = 14,
  Complex128 = 15,
  BFloat16 = 16,
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
};

/// "float32", "int64", "bool" and so on.
GRAPHOPT_API std::string_view to_string(ElementType type) noexcept;

/// The storage of one element. Sub-byte elements are packed, the first in the low bits.
GRAPHOPT_API size_t bit_width(ElementType type) noexcept;

/// An IEEE 754 half-precision number.
struct GRAPHOPT_API Float16 {
  uint16_t bits = 0;

  /// Rounds to the nearest, ties to even.
  static Float16 from(double value) noexcept;
  explicit operator float() const noexcept;
};

/// The upper half of a float32.
struct GRAPHOPT_API BFloat16 {
  uint16_t bits = 0;

  /// Rounds to the nearest, ties to even.
  static BFloat16 from(double value) noexcept;
  explicit operator float() const noexcept;
};

/// The element type that holds the C++ type T.
template <class T>
constexpr ElementType element_type_of() noexcept {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, float>) {
    return ElementType::Float32;
  } else if constexpr (std::is_same_v<U, double>) {
    return ElementType::Float64;
  } else if constexpr (std::is_same_v<U, Float16>) {
    return ElementType::Float16;
  } else if constexpr (std::is_same_v<U, BFloat16>) {
    return ElementType::BFloat16;
  } else if constexpr (std::is_same_v<U, bool>) {
    return ElementType::Bool;
  } else if constexpr (std::is_same_v<U, std::string>) {
    return ElementType::String;
  } else {
    static_assert(std::is_integral_v<U> && sizeof(U) <= 8, "no element type holds this C++ type");
    constexpr bool kSigned = std::is_signed_v<U>;
    switch (sizeof(U)) {
      case 1:
        return kSigned ? ElementType::Int8 : ElementType::UInt8;
      case 2:
        return kSigned ? ElementType::Int16 : ElementType::UInt16;
      case 4:
        return kSigned ? ElementType::Int32 : ElementType::UInt32;
      default:
        return kSigned ? ElementType::Int64 : ElementType::UInt64;
    }
  }
}

}  // namespace graphopt
