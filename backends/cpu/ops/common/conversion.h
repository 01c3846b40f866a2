#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/rounding.h"
#include "cpu/microkernels/common/conversion.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/registry.h"

// Cast between any two numeric types, for any kernel that computes in one type and stores another.

namespace graphopt::cpu {

/// So many elements of any type stay in the first-level cache from one loop to the next.
inline constexpr size_t kChunkElements = 512;

bool is_convertible(ElementType type);

/// Whether a node whose elements each follow from the same one of its first input can run in that layout.
bool converts_in_layout(const Node& node, Layout region);

/// A chain of vector loops, which gives the bits of Cast's reference kernel apart from a NaN's payload.
class Conversion {
 public:
  Conversion(ElementType from, ElementType to, Narrowing narrowing = {});

  /// Whether the bits stay as they are.
  bool is_copy() const { return loops_.empty(); }

  double microseconds(size_t count) const;

  /// The ranges must not overlap. Bits after a packed result's last element are cleared.
  void operator()(const void* from, void* to, size_t count) const;

  // The address of a tensor's element, which must begin a byte.
  const std::byte* source_at(const std::byte* tensor, size_t index) const {
    return tensor + index * from_bits_ / 8;
  }
  std::byte* result_at(std::byte* tensor, size_t index) const { return tensor + index * to_bits_ / 8; }

 private:
  void convert_chunk(const void* from, void* to, size_t count) const;

  size_t from_bits_;
  size_t to_bits_;
  std::vector<ConversionLoop> loops_;
  NarrowFormats formats_;
};

/// A phase that calls body(call, first, count) for each chunk of `size` elements.
template <class Body>
Phase split_into_chunks(size_t size, double microseconds, int threads, Body body) {
  return split(divide_up(size, kChunkElements), microseconds, threads,
               [size, body = std::move(body)](const KernelCall& call, size_t begin, size_t end) {
                 for (size_t first = begin * kChunkElements; first < end * kChunkElements;
                      first += kChunkElements)
                   body(call, first, std::min(kChunkElements, size - first));
               });
}

}  // namespace graphopt::cpu
