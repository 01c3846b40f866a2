#include "support/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/fail.h"

namespace graphopt {
namespace {

/// A bool as stored: files may hold any byte there.
struct StoredBool {
  uint8_t byte = 0;
};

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
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<From, StoredBool>) {
    return static_cast<To>(value.byte != 0);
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

}  // namespace

ElementType element_type_numbered(int64_t number) {
  const auto type = static_cast<ElementType>(std::clamp<int64_t>(number, 0, INT32_MAX));
  return bit_width(type) > 0 ? type : ElementType::Undefined;
}

ElementType element_type_named(std::string_view name) {
  for (int64_t number = 1;; ++number) {
    const ElementType type = element_type_numbered(number);
    if (type == ElementType::Undefined || to_string(type) == name) return type;
  }
}

bool is_floating(ElementType type) {
  using enum ElementType;
  return type == Float32 || type == Float64 || type == Float16 || type == BFloat16;
}

bool is_signed_integer(ElementType type) {
  using enum ElementType;
  return type == Int8 || type == Int16 || type == Int32 || type == Int64;
}

bool is_unsigned_integer(ElementType type) {
  using enum ElementType;
  return type == UInt8 || type == UInt16 || type == UInt32 || type == UInt64;
}

// Elements move by memcpy because a caller's memory may be misaligned.
template <class Wide>
std::vector<Wide> read_elements(const Tensor& tensor) {
  std::vector<Wide> values(tensor.size());
  const auto* bytes = static_cast<const std::byte*>(tensor.raw_data());
  with_stored_type(tensor.type(), [&](auto stored) {
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&stored, bytes + i * sizeof stored, sizeof stored);
      values[i] = convert<Wide>(stored);
    }
  });
  return values;
}

template <class Wide>
void write_elements(Tensor& tensor, const std::vector<Wide>& values) {
  if (values.size() != tensor.size()) {
    fail(ErrorCode::Internal, "{} values were computed for the shape {}", values.size(), tensor.shape());
  }
  auto* bytes = static_cast<std::byte*>(tensor.mutable_raw_data());
  with_stored_type(tensor.type(), [&](auto stored) {
    for (size_t i = 0; i < values.size(); ++i) {
      stored = convert<decltype(stored)>(values[i]);
      std::memcpy(bytes + i * sizeof stored, &stored, sizeof stored);
    }
  });
}

template std::vector<double> read_elements(const Tensor&);
template std::vector<int64_t> read_elements(const Tensor&);
template std::vector<uint64_t> read_elements(const Tensor&);
template void write_elements(Tensor&, const std::vector<double>&);
template void write_elements(Tensor&, const std::vector<int64_t>&);
template void write_elements(Tensor&, const std::vector<uint64_t>&);

bool identical(const Tensor& a, const Tensor& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.raw_data(), b.raw_data(), a.byte_size()) == 0);
}

void copy_elements(const Tensor& from, Tensor& to) {
  if (from.type() == ElementType::String) {
    std::copy_n(from.data<std::string>(), from.size(), to.data<std::string>());
  } else if (from.size() > 0) {
    std::memmove(to.mutable_raw_data(), from.raw_data(), from.byte_size());
  }
}

}  // namespace graphopt
