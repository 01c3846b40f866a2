#pragma once

#include <graphopt/element_type.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "base/fail.h"

namespace graphopt {

/// A bool as stored: files may hold any byte there.
struct StoredBool {
  uint8_t byte = 0;
};

/// Calls `body` with a zero of the C++ type that stores a computable type.
template <class Body>
void with_stored_type(ElementType type, Body&& body) {
  switch (type) {
    case ElementType::Float32:
      return body(float{});
    case ElementType::Float64:
      return body(double{});
    case ElementType::Float16:
      return body(Float16{});
    case ElementType::BFloat16:
      return body(BFloat16{});
    case ElementType::Int8:
      return body(int8_t{});
    case ElementType::Int16:
      return body(int16_t{});
    case ElementType::Int32:
      return body(int32_t{});
    case ElementType::Int64:
      return body(int64_t{});
    case ElementType::UInt8:
      return body(uint8_t{});
    case ElementType::UInt16:
      return body(uint16_t{});
    case ElementType::UInt32:
      return body(uint32_t{});
    case ElementType::UInt64:
      return body(uint64_t{});
    case ElementType::Bool:
      return body(StoredBool{});
    default:
      fail(ErrorCode::Unsupported, "computing on {} is not supported", type);
  }
}

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

/// What Cast means.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, StoredBool>) {
    return convert<To>(value.byte != 0 ? 1 : 0);
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, StoredBool>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (kIsHalf<To>) {
    return To::from(static_cast<double>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::isnan(value)) return 0;
    if (value >= 0x1p63) {
      if constexpr (std::is_same_v<To, uint64_t>) return value < 0x1p64 ? static_cast<To>(value) : UINT64_MAX;
      return static_cast<To>(INT64_MAX);
    }
    return static_cast<To>(static_cast<int64_t>(std::max<From>(value, -0x1p63)));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace graphopt
