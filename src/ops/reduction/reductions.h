#pragma once

#include <cstdint>
#include <vector>

#include "ops/definition.h"

namespace graphopt::ops {

/// An op that folds some axes of its first input into one value each.
class Reduction : public ir::Op {
 public:
  enum class Kind : uint8_t { Sum, Mean, Product, Min, Max };

  virtual Kind kind() const = 0;

  /// For each axis, whether it is folded. `axes` is the op's second input, if it has one.
  virtual std::vector<bool> folded_axes(size_t rank, const Tensor& axes) const = 0;

  void infer(Inference& inference) const final;
  void compute(Inputs inputs, Outputs outputs) const final;

 protected:
  bool keep_dims_ = true;
};

/// An op that gives the position, along an axis, of the greatest or of the least element.
struct Search : ir::Op {
  int64_t axis = 0;
  bool keep_dims = true;
  bool select_last_index = false;

  virtual bool finds_greatest() const = 0;
};

}  // namespace graphopt::ops
