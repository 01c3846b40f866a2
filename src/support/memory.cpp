#include "support/memory.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "support/fail.h"

namespace graphopt {
namespace {

// Leaves room to multiply by any element's width in bits.
constexpr int64_t kMaxElements = int64_t{1} << 48;

uint64_t machine_memory() {
  struct sysinfo info{};
  if (::sysinfo(&info) != 0) return UINT64_MAX;
  return (uint64_t{info.totalram} + info.totalswap) * info.mem_unit;
}

}  // namespace

std::shared_ptr<std::byte> allocate_bytes(size_t count) {
  static const uint64_t limit = machine_memory();
  void* memory = nullptr;
  if (count > limit || ::posix_memalign(&memory, kAlignment, std::max<size_t>(count, 1)) != 0) {
    fail(ErrorCode::OutOfMemory, "cannot allocate {} bytes; this machine has {}", count, limit);
  }
  return {static_cast<std::byte*>(memory), std::free};
}

std::string_view shape_fault(const Shape& shape) {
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
