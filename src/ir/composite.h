#pragma once

#include "ir/builder.h"

namespace graphopt::ir {

/// An op with one result that is defined by simpler ops. Its decomposition gives its shape rule, its
/// reference kernel, its export, and the fallback for a backend that declines it.
class Composite : public Op {
 public:
  /// `inputs` has an entry, which may be null, for each operand in the signature. All have ranks.
  virtual Value* decompose(Builder& build, const Values& inputs) const = 0;

  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const final;
};

/// Adds a node for `op`, or if that is a composite, for each of its parts. Returns the results.
Values add_decomposed(Builder& build, const OpPtr& op, Values inputs, size_t output_count = 1);

/// Whether it is fused or composite.
bool has_parts(const Op& op);

}  // namespace graphopt::ir
