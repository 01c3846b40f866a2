#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/registry.h"

// Where a tensor of indices points. Gathers, scatters and selections all see their data as a list of equal
// slices, and each of their items as the number of one: its place. A negative index counts from the end, and
// one that is out of range is refused.

namespace graphopt::cpu {

/// The elements of an int32 or int64 tensor.
struct Indices {
  const void* data;
  bool are_long = true;

  int64_t operator[](size_t i) const {
    return are_long ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

/// An input of a kernel that holds indices.
class IndexInput {
 public:
  IndexInput(const Operands& operands, size_t input)
      : input_(input), are_long_(operands.input(input).element() == ElementType::Int64) {}

  Indices in(const KernelCall& call) const { return {call.inputs[input_], are_long_}; }

 private:
  size_t input_;
  bool are_long_;
};

/// The memory of a gather: slice i of the result is the input's at the place of item i. A scatter
/// copies the other way.
struct SliceCopy {
  const std::byte* from;
  std::byte* to;
  size_t slice_bytes;
};

/// Each index is a position along one axis.
class AxisPlaces {
 public:
  /// As in Gather: each of `rows` rows of `length` slices is read at the same `count` indices.
  static AxisPlaces shared_by_rows(int64_t rows, int64_t length, int64_t count);

  /// As in GatherElements: on the other axes, each index stands at its own position.
  static AxisPlaces of_elements(const PerAxis& data, const PerAxis& indices, size_t axis);

  size_t count() const { return count_; }
  void locate(Indices indices, Share items, size_t* places) const;
  void gather(Indices indices, Share items, const SliceCopy& copy) const;
  void scatter(Indices indices, Share items, const SliceCopy& copy) const;

  /// Calls visit(item, place).
  template <class Index, class Visit>
  void for_each(const Index* indices, Share items, Visit visit) const;

 private:
  AxisPlaces(LoopNest nest, size_t count, int64_t length, size_t stride)
      : nest_(std::move(nest)), count_(count), length_(length), stride_(stride) {}

  LoopNest nest_;  // Over the items, for the data and the indices. The data stands still along the axis.
  size_t count_;
  int64_t length_;
  size_t stride_;
};

/// As in GatherND: a tuple of indices gives positions along the first axes after those of the batch.
class TuplePlaces {
 public:
  /// For the tuples in the second input, and the data in the first.
  TuplePlaces(const Operands& operands, size_t batch_dims);

  size_t count() const { return count_; }
  size_t slice_bytes() const { return slice_bytes_; }
  void locate(Indices indices, Share items, size_t* places) const;
  void gather(Indices indices, Share items, const SliceCopy& copy) const;

  template <class Index, class Visit>
  void for_each(const Index* indices, Share items, Visit visit) const;

 private:
  PerAxis lengths_;
  size_t count_;
  size_t per_batch_;
  size_t slice_bytes_;
};

/// The product of the static dimensions from `first` to before `end`.
int64_t size_of_axes(const ir::Type& type, size_t first, size_t end);

/// The time that one thread takes to copy so many slices from or to scattered places.
double lookup_microseconds(size_t lookups, size_t slice_bytes);

}  // namespace graphopt::cpu
