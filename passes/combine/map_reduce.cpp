#include "ops/reduction/map_reduce.h"

#include <algorithm>

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/math.h"
#include "ops/reduction/reductions.h"
#include "passes/combine/combine.h"
#include "passes/common/constants.h"
#include "passes/rewrite.h"

namespace graphopt::passes {
namespace {

std::optional<ops::MapReduce::Map> map_in(const Node& node) {
  using Map = ops::MapReduce::Map;
  if (node.op().is<ops::Abs>()) return Map::Abs;
  if (node.op().is<ops::Exp>()) return Map::Exp;
  const bool squares = node.op().is<ops::Mul>() ? node.input(0) == node.input(1)
                                                : scalar_beside(node.input(1), node.input(0)) == 2;
  return squares ? std::optional(Map::Square) : std::nullopt;
}

Proposal map_reduce(Match& match) {
  const Node& root = match.root();
  const Node* terms = match.absorb<ops::Abs, ops::Exp, ops::Mul, ops::Pow>(root.input(0));
  const auto map = terms != nullptr ? map_in(*terms) : std::nullopt;
  const ir::Type& type = root.input(0)->type();
  if (!map || type.element() != ElementType::Float32 || !type.has_rank()) return no_match();
  const Value* axes = root.input(1);
  if (axes != nullptr && !axes->fact().is_known()) return decline("its axes are not known");

  ops::MapReduce fused;
  fused.map = *map;
  fused.keep_dims = root.output()->type().rank() == type.rank();
  fused.mean = root.op().is<ops::ReduceMean>();
  const std::vector<bool> reduced = static_cast<const ops::Reduction&>(root.op()).reduced_axes(
      type.rank(), axes != nullptr ? axes->fact().known_tensor() : Tensor());
  ir::Dims kept = type.dims();
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    if (!reduced[axis]) continue;
    fused.axes.push_back(static_cast<int64_t>(axis));
    kept[axis] = 1;
  }

  Value* x = terms->input(0);
  const Node* difference = Match::producer<ops::Sub>(x);
  const bool takes_centre =
      difference != nullptr && !x->is_output() &&
      std::ranges::all_of(x->uses(), [&](const ir::Use& use) { return use.node == terms; }) &&
      difference->input(0)->type().same_dims(type) &&
      ops::broadcasts_into(difference->input(1)->dims(), kept);
  return match.add(fused, takes_centre ? ir::to_values(match.absorb(x)->inputs()) : Values{x});
}

}  // namespace

void fuse_map_reduce(PassRun& run) {
  apply_rules(run, {rule<ops::ReduceSum, ops::ReduceMean>("terms", map_reduce)});
}

}  // namespace graphopt::passes
