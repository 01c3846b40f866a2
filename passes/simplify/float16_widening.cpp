#include <algorithm>

#include "ir/dynamic_op.h"
#include "ir/fused.h"
#include "ops/elementwise/cast.h"
#include "passes/common/retyping.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

using ir::Node;
using ir::Value;

bool is_half(const Value* value) {
  if (value == nullptr || !value->type().is_tensor()) return false;
  return value->type().element() == ElementType::Float16 || value->type().element() == ElementType::BFloat16;
}

bool can_be_widened(const Node& node, const Retyping& widening) {
  if (node.op().is<ir::Fused>()) return false;  // It is defined to round after each step.
  if (node.op().is<ops::Cast>() || node.op().traits().reads_shape_only)
    return !is_half(node.output()) && widening.is_cast_back(node.input(0));
  if (dynamic_cast<const ir::DynamicOp*>(&node.op()) != nullptr ||
      std::ranges::none_of(node.outputs(), is_half))
    return false;
  // An attribute may name the type, as BitCast's does.
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (is_half(node.output(i)) && node.op().result_type(i, ElementType::Float32) != ElementType::Float32)
      return false;
  }
  return true;
}

}  // namespace

// Only the edges of the model, and its own Casts, still round.
void widen_half_floats(PassRun& run) {
  Retyping::apply(run, ElementType::Float32, [](Retyping& widening, Node& node) {
    if (std::ranges::any_of(node.inputs(), is_half) && can_be_widened(node, widening))
      widening.retype(node, [&](size_t input) { return is_half(node.input(input)); });
  });
}

}  // namespace graphopt::passes
