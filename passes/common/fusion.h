#pragma once

#include "passes/rewrite.h"

namespace graphopt::passes {

/// Builds a fused node, step by step.
class Fusion {
 public:
  Fusion(ir::OpPtr main, Values inputs) : op_(std::move(main)), inputs_(std::move(inputs)) {}
  explicit Fusion(const Node& head)
      : Fusion(head.shared_op(), {head.inputs().begin(), head.inputs().end()}) {}

  /// The result so far takes the place of input number `running`.
  Fusion& then(const ir::OpPtr& step, std::span<Value* const> inputs, size_t running);

  /// Appends the main op and the epilogue of `reader`. The result so far replaces its input `running`.
  Fusion& then(const Node& reader, const Value* running);

  Fusion& then_epilogue_of(const Node& node);

  Node& add_to(Match& match, size_t output_count = 1) const {
    return match.add_node(op_, inputs_, output_count);
  }

 private:
  ir::OpPtr op_;
  Values inputs_;
};

/// A node that does `head`, and then all that the root does with its result.
Value* append_root(Match& match, const Node& head);

/// The root with another main op.
template <class Op>
Value* with_main(Match& match, Op op, Values inputs) {
  return Fusion(ir::share(std::move(op)), std::move(inputs))
      .then_epilogue_of(match.root())
      .add_to(match)
      .output();
}

/// A multiplication or a division by a scalar constant.
struct Scaling {
  Value* scaled;
  double factor;
};
std::optional<Scaling> scaling_in(const Node* node);

}  // namespace graphopt::passes
