#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/math.h"
#include "passes/common/constants.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

// Passes that drop a node because its operands leave it nothing to do.

namespace graphopt::passes {
namespace {

/// For an op whose second operand may be `neutral`.
auto without_neutral(double neutral) {
  return [neutral](Match& match) -> Proposal {
    const auto [x, constant] = match.operands(match.root());
    if (!is_all(constant, neutral)) return no_match();
    return fits_into(constant, x) ? x : decline("the constant may widen the result");
  };
}

Proposal settled_choice(Match& match) {
  const Node& where = match.root();
  const bool is_true = is_all(where.input(0), 1);
  if (!is_true && !is_all(where.input(0), 0)) return no_match();
  Value* chosen = where.input(is_true ? 1 : 2);
  return chosen->type().same_dims(where.output()->type())
             ? chosen
             : decline("the other operands may widen the result");
}

Proposal single_part(Match& match) {
  const Node& node = match.root();
  const size_t parts = node.op().is<ops::Concat>() ? node.inputs().size() : node.outputs().size();
  return parts == 1 ? node.input(0) : no_match();
}

Proposal empty_part(Match& match) {
  const Node& node = match.root();
  if (!node.output()->type().has_rank()) return no_match();
  const size_t axis = node.op().as<ops::Concat>()->resolved_axis(node.output()->type().rank());
  Values parts = ir::to_values(node.inputs());
  const auto is_empty = [&](const Value* part) { return part->dims()[axis] == 0; };
  // If all others may be empty too, the first part's sizes are the result's.
  const bool keeps_first = !node.output()->dims()[axis].at_least(1);
  parts.erase(std::remove_if(parts.begin() + (keeps_first ? 1 : 0), parts.end(), is_empty), parts.end());
  return parts.size() < node.inputs().size() ? match.add(node.shared_op(), std::move(parts)) : no_match();
}

Proposal no_padding(Match& match) {
  return is_all(match.root().input(1), 0) ? match.root().input(0) : no_match();
}

Proposal whole_slice(Match& match) {
  const Node& slice = match.root();
  if (!slice.input(0)->type().same_dims(slice.output()->type())) return no_match();
  if (slice.input(4) != nullptr && !is_all(slice.input(4), 1)) return decline("it may reverse an axis");
  return slice.input(0);
}

}  // namespace

void eliminate_noops(PassRun& run) {
  apply_rules(run, {rule<ops::Add, ops::Sub, ops::Or>("zero", without_neutral(0)),
                    rule<ops::Mul, ops::Div, ops::Pow, ops::And>("one", without_neutral(1)),
                    rule<ops::Where>("settled choice", settled_choice),
                    rule<ops::Concat, ops::Split>("single part", single_part),
                    rule<ops::Concat>("empty part", empty_part), rule<ops::Pad>("no padding", no_padding)});
}

void eliminate_slice(PassRun& run) { apply_rules(run, {rule<ops::Slice>("everything", whole_slice)}); }

}  // namespace graphopt::passes
