#pragma once

#include <cstdint>
#include <vector>

#include "ops/common/axes.h"
#include "ops/common/composite.h"
#include "ops/definition.h"
#include "tensor/elements.h"

namespace graphopt::ops {

/// An op that reduces some axes of its first input.
class Reduction : public ir::Op {
 public:
  enum class Kind : uint8_t { Sum, Mean, Product, Min, Max };

  virtual Kind kind() const = 0;

  /// For each axis, whether it is reduced. `axes` is the op's second input, if it has one.
  virtual std::vector<bool> reduced_axes(size_t rank, const Tensor& axes) const = 0;

  void infer(Inference& inference) const final;
  void compute(Inputs inputs, Outputs outputs) const final;

 protected:
  bool keep_dims_ = true;
};

template <class Self, Reduction::Kind kKind>
struct Reduce : Definition<Self, Reduction> {
  bool noop_with_empty_axes = false;

  Fields fields() { return {{"keepdims", this->keep_dims_}, {"noop_with_empty_axes", noop_with_empty_axes}}; }
  static Signature describe() {
    return {.inputs = {kComputable, kSizes.optional()},
            .traits = {.exactness = ExactnessRule::Resampling, .axes_input = 1}};
  }
  Reduction::Kind kind() const override { return kKind; }

  std::vector<bool> reduced_axes(size_t rank, const Tensor& axes) const override {
    return axes.size() > 0 ? axis_mask(read_elements<int64_t>(axes), rank)
                           : std::vector(rank, !noop_with_empty_axes);
  }
};

struct ReduceSum : Reduce<ReduceSum, Reduction::Kind::Sum> {
  static constexpr std::string_view kName = "ReduceSum";
};

struct ReduceMean : Reduce<ReduceMean, Reduction::Kind::Mean> {
  static constexpr std::string_view kName = "ReduceMean";
};

struct ReduceProd : Reduce<ReduceProd, Reduction::Kind::Product> {
  static constexpr std::string_view kName = "ReduceProd";
};

struct ReduceMin : Reduce<ReduceMin, Reduction::Kind::Min> {
  static constexpr std::string_view kName = "ReduceMin";
};

struct ReduceMax : Reduce<ReduceMax, Reduction::Kind::Max> {
  static constexpr std::string_view kName = "ReduceMax";
};

/// An op that gives the position, along an axis, of the greatest or of the least element.
struct ArgReduction : ir::Op {
  int64_t axis = 0;
  bool keep_dims = true;
  bool select_last_index = false;

  virtual bool finds_greatest() const = 0;
};

/// Whether any element is infinite.
struct AnyInf : CompositeOp<AnyInf> {
  static constexpr std::string_view kName = "AnyInf";
  bool keep_dims = true;

  Fields fields() { return {{"keepdims", keep_dims}}; }
  static Signature describe() { return {.inputs = {kReals}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Bool;
  }
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
