#include "tensor/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "tensor/stored_types.h"

namespace graphopt {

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
  if (is_narrow(tensor.type())) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = convert<Wide>(decode_narrow(tensor.type(), bits_at(tensor, i)));
    return values;
  }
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
  if (is_narrow_float(tensor.type())) return write_narrow(tensor, {values.begin(), values.end()}, {});
  if (is_narrow_integer(tensor.type())) {
    for (size_t i = 0; i < values.size(); ++i) set_bits_at(tensor, i, convert<uint8_t>(values[i]));
    return;
  }
  auto* bytes = static_cast<std::byte*>(tensor.mutable_raw_data());
  with_stored_type(tensor.type(), [&](auto stored) {
    for (size_t i = 0; i < values.size(); ++i) {
      stored = convert<decltype(stored)>(values[i]);
      std::memcpy(bytes + i * sizeof stored, &stored, sizeof stored);
    }
  });
}

void write_narrow(Tensor& tensor, const std::vector<double>& values, Narrowing narrowing) {
  for (size_t i = 0; i < values.size(); ++i)
    set_bits_at(tensor, i, encode_narrow_float(tensor.type(), values[i], narrowing));
}

template <class Wide>
Wide read_scalar(const Tensor& tensor) {
  if (tensor.size() != 1) fail(ErrorCode::InvalidModel, "a scalar cannot have the shape {}", tensor.shape());
  return read_elements<Wide>(tensor)[0];
}

template double read_scalar(const Tensor&);
template int64_t read_scalar(const Tensor&);
template std::vector<double> read_elements(const Tensor&);
template std::vector<int64_t> read_elements(const Tensor&);
template std::vector<uint64_t> read_elements(const Tensor&);
template void write_elements(Tensor&, const std::vector<double>&);
template void write_elements(Tensor&, const std::vector<int64_t>&);
template void write_elements(Tensor&, const std::vector<uint64_t>&);

bool identical(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  if (a.type() == ElementType::String)
    return std::equal(a.data<std::string>(), a.data<std::string>() + a.size(), b.data<std::string>());
  return a.size() == 0 || std::memcmp(a.raw_data(), b.raw_data(), a.byte_size()) == 0;
}

void copy_elements(const Tensor& from, Tensor& to) {
  if (from.type() == ElementType::String) {
    std::copy_n(from.data<std::string>(), from.size(), to.data<std::string>());
  } else if (from.size() > 0) {
    std::memmove(to.mutable_raw_data(), from.raw_data(), from.byte_size());
  }
}

void copy_elements(const Tensor& from, size_t from_index, Tensor& to, size_t to_index, size_t count) {
  const size_t width = bit_width(from.type()) / 8;
  if (from.type() == ElementType::String) {
    std::copy_n(from.data<std::string>() + from_index, count, to.data<std::string>() + to_index);
  } else if (width == 0) {
    for (size_t i = 0; i < count; ++i) set_bits_at(to, to_index + i, bits_at(from, from_index + i));
  } else if (count > 0) {
    std::memcpy(static_cast<std::byte*>(to.mutable_raw_data()) + to_index * width,
                static_cast<const std::byte*>(from.raw_data()) + from_index * width, count * width);
  }
}

Tensor read_only(const Tensor& tensor) {
  if (!tensor) return tensor;
  return Tensor::view(tensor.type(), tensor.raw_data(), tensor.shape(),
                      std::make_shared<const Tensor>(tensor));
}

bool is_aligned(const Tensor& tensor) {
  const size_t alignment = std::clamp<size_t>(bit_width(tensor.type()) / 8, 1, alignof(double));
  return reinterpret_cast<uintptr_t>(tensor.raw_data()) % alignment == 0;
}

Tensor as_real(const Tensor& tensor) {
  if (tensor.type() != ElementType::Complex64 && tensor.type() != ElementType::Complex128) return tensor;
  const ElementType part =
      tensor.type() == ElementType::Complex64 ? ElementType::Float32 : ElementType::Float64;
  return Tensor::view(part, const_cast<void*>(tensor.raw_data()), {2 * static_cast<int64_t>(tensor.size())},
                      std::make_shared<const Tensor>(tensor));
}

void require_on_host(const Tensor& tensor) {
  if (tensor.is_on_host()) return;
  fail(ErrorCode::InvalidArgument, "the tensor is on {}; fetch it with Session::to_host()", tensor.device());
}

}  // namespace graphopt
