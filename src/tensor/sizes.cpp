#include "tensor/sizes.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"

namespace graphopt {
namespace {

// Leaves room to multiply by any element's width in bits.
constexpr int64_t kMaxElements = int64_t{1} << 48;

}  // namespace

std::string_view shape_fault(std::span<const int64_t> shape) {
  // Zeros are passed over, so that the strides of an empty tensor cannot overflow either.
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size < 0) return "has a negative dimension";
    if (__builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product) || product > kMaxElements) {
      return "is too large; the limit is 2^48 elements";
    }
  }
  return {};
}

size_t element_count(const Shape& shape) {
  if (const std::string_view fault = shape_fault(shape); !fault.empty()) {
    fail(ErrorCode::InvalidArgument, "the shape {} {}", shape, fault);
  }
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies{});
}

size_t storage_bytes(ElementType type, size_t count) { return divide_up<size_t>(count * bit_width(type), 8); }

}  // namespace graphopt
