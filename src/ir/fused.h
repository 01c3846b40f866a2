#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace graphopt::ir {

/// An ordinary op, as a rule an elementwise one, applied to the result so far. Its inputs are a range of the
/// node's inputs, in which the input for that running result is absent.
struct EpilogueStep {
  OpPtr op;
  size_t first_input;
  size_t input_count;
  size_t running_input;  ///< Counted from first_input.

  /// Only a step that reads the result so far as something other than data, as Quantize does, changes the
  /// type.
  ElementType result_type(ElementType running) const {
    return op->signature().input(running_input).is_data ? running : op->result_type(0, running);
  }

  /// Its own inputs among all of a node's, with `running` in its place.
  template <class T>
  std::vector<T> inputs(std::span<const T> all, T running) const {
    std::vector<T> own(all.begin() + first_input, all.begin() + first_input + input_count);
    own[running_input] = std::move(running);
    return own;
  }
};

/// A main op followed by epilogue steps. It means exactly what its parts mean, one after the other.
/// Its results are those of the last. Being an op of its own, it is never mistaken for its main op by a rule.
class Fused final : public Op {
 public:
  /// `head`, which may be fused itself and has `head_inputs` inputs, then `step`.
  Fused(const OpPtr& head, size_t head_inputs, OpPtr step, size_t step_inputs, size_t running_input);

  const OpPtr& main() const { return main_; }
  size_t main_input_count() const { return epilogue_.front().first_input; }
  std::span<const EpilogueStep> epilogue() const { return epilogue_; }

  /// Everything but the last step.
  const OpPtr& head() const { return head_; }

  /// As in "Conv+Add+Relu".
  std::string_view name() const override { return name_; }
  const Signature& signature() const override { return signature_; }
  Attributes attributes() const override { return main_->attributes(); }
  ElementType result_type(size_t output, ElementType data) const override;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;

 private:
  OpPtr head_;
  OpPtr main_;
  std::vector<EpilogueStep> epilogue_;
  std::string name_;
  Signature signature_;
};

// An op that is not fused is its own main op, with no epilogue.
const Op& main_op(const Op& op);
std::span<const EpilogueStep> epilogue_of(const Op& op);

std::span<Value* const> main_inputs(const Node& node);

/// Null if it is absent, also where the epilogue's inputs follow.
const Value* main_input(const Node& node, size_t index);

/// Of the main op's result, before the epilogue.
Type main_type(const Node& node);

/// Whether a step is a main op in its own right, such as a convolution after a convolution.
bool has_chained_op(const Op& op);

}  // namespace graphopt::ir
