#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace graphopt::ir {

/// An immutable list of tensors. It is a weight-balanced tree that shares its nodes with the lists that are
/// made from it, so a copy is free, and an insertion or an erasure anywhere takes logarithmic time.
class Sequence {
 public:
  Sequence() = default;
  explicit Sequence(std::span<const Tensor> tensors);

  /// Moves from them.
  static Sequence taking(std::span<Tensor> tensors);

  size_t size() const;

  /// What the tensors and their handles take.
  size_t byte_size() const;

  const Tensor& operator[](size_t position) const;
  std::vector<Tensor> tensors() const;

  /// `position` may be size().
  Sequence with(size_t position, Tensor tensor) const;
  Sequence without(size_t position) const;

 private:
  struct Root;
  using Element = std::shared_ptr<const Tensor>;

  Sequence(Sequence front, Element middle, Sequence back);

  /// The same for two sides that one insertion or erasure may have put out of balance.
  static Sequence balanced(Sequence front, Element middle, Sequence back);

  const Element& element(size_t position) const;
  void append_to(std::vector<Tensor>& tensors) const;

  std::shared_ptr<const Root> root_;
};

}  // namespace graphopt::ir
