#include "ops/shape/shapes.h"
#include "ops/common/axes.h"
#include "passes/common/constants.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

// Passes on Shape, Squeeze and Unsqueeze.

namespace graphopt::passes {
namespace {

/// An input of the value's producer that has the value's shape.
Value* earlier_of_same_shape(const Value* value) {
  if (value->producer() == nullptr) return nullptr;
  for (Value* input : value->producer()->inputs()) {
    if (input != nullptr && input->type().same_dims(value->type())) return input;
  }
  return nullptr;
}

Proposal earlier_shape(Match& match) {
  constexpr int kMostSteps = 64;
  Value* source = match.root().input(0);
  for (int step = 0; step < kMostSteps && earlier_of_same_shape(source) != nullptr; ++step)
    source = earlier_of_same_shape(source);
  return source != match.root().input(0) ? match.add(match.root().shared_op(), {source}) : no_match();
}

Proposal reshaped_constant(Match& match) {
  const Node& node = match.root();
  if (!node.input(0)->constant()) return no_match();
  if (!node.output()->type().is_static()) return decline("its axes are not constants");
  return match.constant(node.input(0)->constant()->tensor().reshaped(node.output()->type().shape()));
}

Proposal undone(Match& match) {
  const Node& second = match.root();
  const Node* first = Match::producer<ops::Squeeze, ops::Unsqueeze>(second.input(0));
  if (first == nullptr || first->op().kind_of() == second.op().kind_of()) return no_match();
  return first->input(0)->type().same_dims(second.output()->type()) ? first->input(0)
                                                                    : decline("the axes may differ");
}

Proposal unsqueezed_twice(Match& match) {
  const Node& second = match.root();
  const Node* first = Match::producer<ops::Unsqueeze>(second.input(0));
  if (first == nullptr) return no_match();
  const auto earlier = known_ints(first->input(1));
  const auto later = known_ints(second.input(1));
  if (!earlier || !later || !second.output()->type().has_rank()) return decline("its axes are not constants");
  const std::vector<bool> was_new = ops::axis_mask(*earlier, first->output()->type().rank());
  const std::vector<bool> is_new = ops::axis_mask(*later, second.output()->type().rank());
  ir::Ints axes;
  for (size_t axis = 0, inner = 0; axis < is_new.size(); ++axis) {
    if (is_new[axis] || was_new[inner++]) axes.push_back(static_cast<int64_t>(axis));
  }
  return match.add(ops::Unsqueeze(), {first->input(0), match.list(axes)});
}

}  // namespace

void read_shapes_early(PassRun& run) { apply_rules(run, {rule<ops::ShapeOf>("same shape", earlier_shape)}); }

void eliminate_unsqueeze(PassRun& run) {
  apply_rules(run, {rule<ops::Unsqueeze>("constant", reshaped_constant),
                    rule<ops::Squeeze, ops::Unsqueeze>("undone", undone),
                    rule<ops::Unsqueeze>("twice", unsqueezed_twice)});
}

}  // namespace graphopt::passes
