#include <cmath>
#include <ranges>

#include "ir/fused.h"
#include "ops/attention/attention.h"
#include "ops/common/axes.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/matmul/matmul.h"
#include "ops/normalization/normalization.h"
#include "passes/common/constants.h"
#include "passes/common/fusion.h"
#include "passes/fuse/fuse.h"
#include "passes/rewrite.h"

// The core of attention, on any shapes. attention_heads.cpp absorbs the reshapes around it.

namespace graphopt::passes {
namespace {

/// Walks from the Softmax back to the MatMul of queries and keys.
class Scores {
 public:
  explicit Scores(Match& match) : match_(match) {}

  double scale() const { return scale_; }
  std::string_view objection() const { return objection_; }

  /// Null if there is none.
  const Node* find_matmul(const Value* value) {
    constexpr size_t kMostMasks = 3;
    while (masks_.size() < kMostMasks) {
      const Node* node = match_.absorb<ops::Add, ops::Where>(value);
      if (node == nullptr) break;
      if (node->op().is<ops::Add>()) {
        const auto [scores, mask] = match_.operands(*node);
        masks_.push_back({.addend = mask});
        value = scores;
        continue;
      }
      const bool keeps_first = !node->input(1)->constant();
      value = node->input(keeps_first ? 1 : 2);
      Value* fill = node->input(keeps_first ? 2 : 1);
      masks_.push_back({fill, node->input(0), keeps_first});
      if (!scalar_beside(fill, value)) objection_ = "what replaces a masked score is not one constant";
    }
    return match_.absorb<ops::MatMul>(unscaled(value));
  }

  /// A scaling that something else reads stays.
  template <class Pointer>
  Pointer unscaled(Pointer value) {
    while (value->is_read_once()) {
      const auto scaling = scaling_in(value->producer());
      if (!scaling) break;
      match_.absorb(value);
      scale_ *= scaling->factor;
      value = scaling->scaled;
    }
    return value;
  }

  /// One where no mask replaces the score, else zero. Null if none does.
  Value* add_visibility() {
    Value* visible = nullptr;
    for (const auto& [fill, condition, keeps_first] : masks_) {
      if (condition == nullptr) continue;
      Value* kept = visible != nullptr ? visible : match_.scalar_like(fill, 1);
      Value* hidden = match_.scalar_like(fill, 0);
      visible =
          match_.add(ops::Where(), {condition, keeps_first ? kept : hidden, keeps_first ? hidden : kept});
    }
    return visible;
  }

  /// All masks as one addend. Null if there is none.
  Value* add_mask() {
    Value* total = nullptr;
    for (const auto& [addend, condition, keeps_first] : std::views::reverse(masks_)) {
      if (condition == nullptr) {
        total = total != nullptr ? match_.add(ops::Add(), {total, addend}) : addend;
      } else {
        Value* kept = total != nullptr ? total : match_.scalar_like(addend, 0);
        total =
            match_.add(ops::Where(), {condition, keeps_first ? kept : addend, keeps_first ? addend : kept});
      }
    }
    return total;
  }

 private:
  /// With a condition, the addend takes the place of some scores.
  struct Mask {
    Value* addend;
    Value* condition = nullptr;
    bool keeps_first = false;
  };

  Match& match_;
  std::vector<Mask> masks_;
  double scale_ = 1;
  std::string_view objection_;
};

/// The w in where(isnan(w), 0, w), by which PyTorch gives zeros for a query that may see nothing.
const Value* guarded_against_nan(Match& match, const Value* value) {
  const Node* where = match.absorb<ops::Where>(value);
  const Node* test = where != nullptr ? match.absorb<ops::IsNaN>(where->input(0)) : nullptr;
  const bool fits = test != nullptr && test->input(0) == where->input(2) &&
                    scalar_beside(where->input(1), where->input(2)) == 0;
  return fits ? where->input(2) : nullptr;
}

/// A trained layer keeps only the zeros of its input exact, and so does the fused op.
bool goes_to_trained_layer(const Value* value) {
  while (value->is_read_once() && !value->is_output()) {
    const Node& reader = *value->uses().front().node;
    const ir::Traits& traits = main_op(reader.op()).traits();
    if (!traits.view && !traits.moves_data)
      return traits.tolerates_rounding || (traits.gemm_like && reader.exactness != ir::Exactness::Full);
    if (reader.outputs().size() > 1) break;
    value = reader.output();
  }
  return false;
}

Proposal weighted_values(Match& match) {
  const Node& root = match.root();
  const Value* guarded = guarded_against_nan(match, root.input(0));
  const Node* softmax = match.absorb<ops::Softmax>(guarded != nullptr ? guarded : root.input(0));
  Scores scores(match);
  const Node* matmul = softmax != nullptr ? scores.find_matmul(softmax->input(0)) : nullptr;
  if (matmul == nullptr) return no_match();

  const ir::Type& weights = softmax->output()->type();
  if (weights.rank() < 2 ||
      ops::resolve_axis(softmax->op().as<ops::Softmax>()->axis, weights.rank()) + 1 != weights.rank())
    return decline("the Softmax does not run along the keys");
  if (!scores.objection().empty()) return decline("{}", scores.objection());
  if (weights.element() != ElementType::Float32) return decline("it is not in float32");
  Values inputs{scores.unscaled(matmul->input(0)), scores.unscaled(matmul->input(1)), root.input(1)};
  ops::Attention attention;
  attention.scale = static_cast<float>(scores.scale());
  attention.zero_masked_rows = guarded != nullptr;
  if (!std::isnormal(attention.scale)) return decline("the scale is zero or extreme");
  if (root.exactness == ir::Exactness::Full && !goes_to_trained_layer(root.output()))
    return decline_inexact();
  if (Value* mask = scores.add_mask()) inputs.push_back(mask);
  if (Value* visible = scores.add_visibility()) inputs.push_back(visible);
  return match.add(attention, std::move(inputs));
}

}  // namespace

void fuse_attention(PassRun& run) { apply_rules(run, {rule<ops::MatMul>("core", weighted_values)}); }

}  // namespace graphopt::passes
