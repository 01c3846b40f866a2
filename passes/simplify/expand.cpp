#include <algorithm>
#include <ranges>

#include "ops/common/axes.h"
#include "ops/data_movement/indexing.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/activations.h"
#include "ops/registry.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {
namespace {

Proposal drop_idle_expand(Match& match) {
  const Node& expand = match.root();
  if (!expand.input(0)->type().same_dims(expand.output()->type())) return no_match();
  return expand.input(0);
}

/// An elementwise reader broadcasts by itself, as long as its other inputs still span its result.
Proposal read_past_expand(Match& match) {
  const Node& reader = match.root();
  if (!reader.op().traits().elementwise) return no_match();
  Proposal outcome = no_match();
  for (size_t i = 0; i < reader.inputs().size(); ++i) {
    const Node* expand = reader.input(i) != nullptr ? Match::producer<ops::Expand>(reader.input(i)) : nullptr;
    if (expand == nullptr) continue;
    if (i == 0 && reader.op().is<ops::PRelu>()) {
      outcome = decline("PRelu broadcasts only its slope");
      continue;
    }
    std::vector<const ir::Fact*> facts = reader.input_facts();
    facts[i] = &expand->input(0)->fact();
    if (ir::infer(reader.op(), facts, 1)[0].type.same_dims(reader.output()->type())) {
      std::vector<Value*> inputs(reader.inputs().begin(), reader.inputs().end());
      inputs[i] = expand->input(0);
      return match.add(reader.shared_op(), std::move(inputs));
    }
    outcome = decline("without the Expand its result might have another shape");
  }
  return outcome;
}

/// PyTorch exports `x[rows] = updates` and index_add with each row's index repeated for all its elements.
Proposal scatter_whole_rows(Match& match) {
  const Node& scatter = match.root();
  const Node* expand = Match::producer<ops::Expand>(scatter.input(1));
  if (expand == nullptr) return no_match();
  const size_t rank = scatter.input(0)->dims().size();
  const auto row_of = [](const Value* value) { return value->dims() | std::views::drop(1); };
  const auto& op = *scatter.op().as<ops::ScatterElements>();
  if (rank < 2 || ops::resolve_axis(op.axis, rank) != 0 || expand->input(0)->dims().size() != rank ||
      expand->input(1)->type().element() != ElementType::Int64 ||
      expand->input(1)->dims() != ir::Dims{static_cast<int64_t>(rank)} ||
      !std::ranges::all_of(row_of(expand->input(0)), [](const ir::Dim& dim) { return dim == 1; }))
    return no_match();
  if (!std::ranges::equal(row_of(expand->output()), row_of(scatter.input(0))))
    return decline("it may write only parts of rows");

  Value* rows = match.add(ops::named("Flatten", {{"axis", int64_t{1}}}), {expand->input(0)});
  Value* count = match.add(ops::Slice(), {expand->input(1), match.list({0}), match.list({1})});
  Value* shape = match.add(ops::named("Concat", {{"axis", int64_t{0}}}), {count, match.list({1})});
  ops::ScatterNd whole_rows;
  whole_rows.merge = op.merge;
  return match.add(whole_rows, {scatter.input(0), match.add(ops::Expand(), {rows, shape}), scatter.input(2)});
}

}  // namespace

void eliminate_expand(PassRun& run) {
  apply_rules(run,
              {rule<ops::Expand>("idle", drop_idle_expand), rule("broadcasting reader", read_past_expand),
               rule<ops::ScatterElements>("whole rows", scatter_whole_rows)});
}

}  // namespace graphopt::passes
