#pragma once

#include <graphopt/tensor.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "tensor/narrow_types.h"

// Plain code computes in one of three wide types, double, int64_t and uint64_t, whatever a tensor stores.

namespace graphopt {

/// Undefined for a number or a name that stands for no type.
ElementType element_type_numbered(int64_t number);
ElementType element_type_named(std::string_view name);

bool is_floating(ElementType type);
bool is_signed_integer(ElementType type);
bool is_unsigned_integer(ElementType type);
inline bool is_integer(ElementType type) { return is_signed_integer(type) || is_unsigned_integer(type); }

/// Whether ops compute in the type. The functions below also read and write the narrow ones.
inline bool is_computable(ElementType type) {
  return is_floating(type) || is_integer(type) || type == ElementType::Bool;
}

/// Calls `body` with a zero of the wide type that holds every value of `type`.
template <class Body>
decltype(auto) with_wide_type(ElementType type, Body&& body) {
  if (is_floating(type) || is_narrow_float(type)) return body(double{});
  if (is_signed_integer(type) || is_narrow_integer(type)) return body(int64_t{});
  return body(uint64_t{});
}

template <class Wide>
std::vector<Wide> read_elements(const Tensor& tensor);

/// Narrows as Cast does: floats round, integers wrap, and a float that no int64 holds saturates first.
template <class Wide>
void write_elements(Tensor& tensor, const std::vector<Wide>& values);

/// For a narrow float.
void write_narrow(Tensor& tensor, const std::vector<double>& values, Narrowing narrowing);

/// The one element of a tensor. Refuses any other size.
template <class Wide>
Wide read_scalar(const Tensor& tensor);

template <class Wide>
Tensor make_tensor(ElementType type, Shape shape, const std::vector<Wide>& values) {
  Tensor tensor = Tensor::uninitialized(type, std::move(shape));
  write_elements(tensor, values);
  return tensor;
}

inline Tensor make_scalar(ElementType type, double value) { return make_tensor<double>(type, {}, {value}); }

inline Tensor make_list(const std::vector<int64_t>& values) {
  return make_tensor(ElementType::Int64, {static_cast<int64_t>(values.size())}, values);
}

/// Whether type, shape and every bit are the same.
bool identical(const Tensor& a, const Tensor& b);

/// Copies between tensors of one type and size.
void copy_elements(const Tensor& from, Tensor& to);

/// The same for `count` neighbours, of any type.
void copy_elements(const Tensor& from, size_t from_index, Tensor& to, size_t to_index, size_t count = 1);

/// A view that shares in owning the memory, and cannot write it. An empty handle stays one.
Tensor read_only(const Tensor& tensor);

/// Whether the elements lie where their C++ type may.
bool is_aligned(const Tensor& tensor);

/// A view of a complex tensor as twice as many real numbers, in a list. Any other tensor stays as it is.
Tensor as_real(const Tensor& tensor);

/// Refuses a tensor whose elements the processor cannot read.
void require_on_host(const Tensor& tensor);

}  // namespace graphopt
