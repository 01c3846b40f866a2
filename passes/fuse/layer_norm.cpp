#include <algorithm>

#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/math.h"
#include "ops/normalization/normalization.h"
#include "ops/reduction/reductions.h"
#include "passes/common/constants.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"

namespace graphopt::passes {
namespace {

using ops::LayerNormalization;

/// The first reduced axis, if the node is a mean over all axes from there on that keeps them.
std::optional<int64_t> first_mean_axis(const Node* node) {
  const auto* reduction = node != nullptr ? dynamic_cast<const ops::Reduction*>(&node->op()) : nullptr;
  if (reduction == nullptr || reduction->kind() != ops::Reduction::Kind::Mean) return std::nullopt;
  const size_t rank = node->input(0)->type().rank();
  const Value* axes = node->input(1);
  if (rank == 0 || node->output()->type().rank() != rank || (axes != nullptr && !axes->fact().is_known()))
    return std::nullopt;
  const std::vector<bool> reduced =
      reduction->reduced_axes(rank, axes != nullptr ? axes->fact().known_tensor() : Tensor());
  if (!reduced.back() || !std::ranges::is_sorted(reduced)) return std::nullopt;
  return std::ranges::count(reduced, false);
}

bool is_square_of(Match& match, const Value* square, const Value* base) {
  const Node* node = match.absorb<ops::Pow, ops::Mul>(square);
  if (node == nullptr || node->input(0) != base) return false;
  return node->op().is<ops::Mul>() ? node->input(1) == base : scalar_beside(node->input(1), base) == 2;
}

/// x / sqrt(mean(x^2) + epsilon).
struct RootMeanSquare {
  int64_t axis;
  const Value* epsilon;
  const Value* mean;

  static std::optional<RootMeanSquare> find(Match& match, const Value* x, const Value* divisor) {
    const Node* root = match.absorb<ops::Sqrt>(divisor);
    const Node* padded = root != nullptr ? match.absorb<ops::Add>(root->input(0)) : nullptr;
    if (padded == nullptr) return std::nullopt;
    const auto [mean, epsilon] = match.operands(*padded);
    const Node* spread = match.absorb(mean);
    const auto axis = first_mean_axis(spread);
    if (!axis || !is_square_of(match, spread->input(0), x)) return std::nullopt;
    return RootMeanSquare{*axis, epsilon, mean};
  }

  template <class Norm>
  Proposal as(Match& match, Value* x) const {
    const auto number = scalar_beside(epsilon, mean);
    if (!number || static_cast<float>(*number) != *number)
      return decline("epsilon is not one float32 constant");
    Norm norm;
    norm.axis = axis;
    norm.epsilon = static_cast<float>(*number);
    return match.add(norm, {x, match.scalar_like(x, 1)});
  }
};

Proposal rms_norm(Match& match) {
  const auto found = RootMeanSquare::find(match, match.root().input(0), match.root().input(1));
  return found ? found->as<ops::RmsNormalization>(match, match.root().input(0)) : no_match();
}

/// As Llama spells it. DivMulFusion leaves this alone, since the root makes the Reciprocal's exactness count.
Proposal rms_norm_by_reciprocal(Match& match) {
  const auto [x, factor] = match.operands(match.root());
  const Node* reciprocal = match.absorb<ops::Reciprocal>(factor);
  const auto found =
      reciprocal != nullptr ? RootMeanSquare::find(match, x, reciprocal->input(0)) : std::nullopt;
  if (!found) return no_match();
  return match.root().exactness == ir::Exactness::Full ? decline_inexact()
                                                       : found->as<ops::RmsNormalization>(match, x);
}

/// An RMS norm of x - mean(x).
Proposal layer_norm(Match& match) {
  const auto found = RootMeanSquare::find(match, match.root().input(0), match.root().input(1));
  const Node* centred = found ? match.absorb<ops::Sub>(match.root().input(0)) : nullptr;
  const Node* mean = centred != nullptr ? match.absorb(centred->input(1)) : nullptr;
  if (!first_mean_axis(mean) || mean->input(0) != centred->input(0)) return no_match();
  if (first_mean_axis(mean) != found->axis)
    return decline("the mean and the variance are over different axes");
  return found->as<LayerNormalization>(match, mean->input(0));
}

/// Takes a constant factor as the scale, or a constant term as the bias.
template <class Norm>
Proposal take_parameter(Match& match) {
  const Node& root = match.root();
  const auto [result, parameter] = match.operands(root);
  const Node* norm = match.absorb<Norm>(result);
  if (norm == nullptr || result != norm->output() || norm->input(2) != nullptr || !parameter->constant())
    return no_match();
  if (!result->type().has_rank() || !fits_into(parameter, result))
    return decline("the parameter may widen the result");
  if (root.op().is<ops::Add>())
    return match.add(norm->shared_op(), {norm->input(0), norm->input(1), parameter});
  return scalar_beside(norm->input(1), norm->input(0)) == 1
             ? match.add(norm->shared_op(), {norm->input(0), parameter})
             : no_match();
}

}  // namespace

void fuse_layer_norm(PassRun& run) {
  apply_rules(run, {rule<ops::Div>("spelled out", layer_norm),
                    rule<ops::Mul, ops::Add>("parameter", take_parameter<LayerNormalization>)});
}

void fuse_rms_norm(PassRun& run) {
  apply_rules(run,
              {rule<ops::Div>("spelled out", rms_norm), rule<ops::Mul>("reciprocal", rms_norm_by_reciprocal),
               rule<ops::Mul>("scale", take_parameter<ops::RmsNormalization>)});
}

}  // namespace graphopt::passes
