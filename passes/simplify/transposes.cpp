#include <algorithm>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/normalization/normalization.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"
#include "passes/common/constants.h"
#include "passes/rewrite.h"
#include "passes/simplify/regrouping.h"
#include "passes/simplify/simplify.h"
#include "tensor/elements.h"

namespace graphopt::passes {
namespace {

using ir::Ints;

Ints order_of(const Node& transpose) {
  const auto order = transpose.op().as<ops::Transpose>()->order(transpose.output()->type().rank());
  return {order.begin(), order.end()};
}

/// The one Transpose that does `first` and then `second`.
Ints composed(const Ints& first, Ints second) {
  for (int64_t& axis : second) axis = first[axis];
  return second;
}

Value* transposed(Match& match, Value* value, const Ints& order) {
  return std::ranges::is_sorted(order) ? value : match.add(ops::Transpose(order), {value});
}

Proposal idle(Match& match) {
  const Node& root = match.root();
  return root.output()->type().has_rank() && std::ranges::is_sorted(order_of(root)) ? root.input(0)
                                                                                    : no_match();
}

Proposal twice(Match& match) {
  const Node* first = Match::producer<ops::Transpose>(match.root().input(0));
  if (first == nullptr || !first->output()->type().has_rank()) return no_match();
  return transposed(match, first->input(0), composed(order_of(*first), order_of(match.root())));
}

/// The nodes before a Transpose that nothing else reads, and that could as well work on transposed tensors.
class TransposedRegion {
 public:
  explicit TransposedRegion(Match& match) : match_(match), order_(order_of(match.root())) {
    constexpr size_t kMostNodes = 32;
    members_.push_back(&match.root());
    for (size_t i = 0; i < members_.size(); ++i) {
      for (const Value* value : data_of(*members_[i])) {
        const Node* node = value->producer();
        if (node != nullptr && members_.size() < kMostNodes && !contains(node) && is_private(*value) &&
            can_move(*node))
          members_.push_back(match.absorb(value));
      }
    }
    for (const Node* member : members_) {
      for (Value* value : data_of(*member)) {
        if (!contains(value->producer()) && std::ranges::count(sources_, value) == 0)
          sources_.push_back(value);
      }
    }
  }

  bool meets_transpose() const {
    return std::ranges::any_of(sources_,
                               [](const Value* value) { return Match::producer<ops::Transpose>(value); });
  }

  /// How many Transposes fewer there would be. Nothing if a source cannot be transposed.
  std::optional<int> gain() const {
    int gain = 1;
    for (const Value* source : sources_) {
      if (source->constant() || is_single(*source)) continue;
      if (source->type().rank() != order_.size()) return std::nullopt;
      const Node* earlier = Match::producer<ops::Transpose>(source);
      if (earlier != nullptr && is_private(*source)) ++gain;
      if (earlier == nullptr || !std::ranges::is_sorted(composed(order_of(*earlier), order_))) --gain;
    }
    return gain;
  }

  /// The transpose of a source, or of a member's result.
  Value* moved(Value* value) {
    if (const auto found = moved_.find(value); found != moved_.end()) return found->second;
    Value* result = contains(value->producer()) ? moved_member(*value->producer()) : moved_source(value);
    return moved_[value] = result;
  }

 private:
  bool contains(const Node* node) const { return std::ranges::count(members_, node) > 0; }
  static bool is_single(const Value& value) { return product(value.dims()) == 1; }
  static bool is_all_data(const Node& node) {
    return node.op().traits().elementwise || node.op().is<ops::Concat>();
  }
  static std::span<Value* const> operands_of(const Node& node) {
    return is_all_data(node) ? node.inputs() : node.inputs().first(1);
  }
  static Values data_of(const Node& node) {
    Values data(operands_of(node).begin(), operands_of(node).end());
    std::erase(data, nullptr);
    return data;
  }

  bool is_private(const Value& value) const {
    return !value.is_output() && std::ranges::all_of(value.uses(), [&](const ir::Use& use) {
      return contains(use.node) && use.input < operands_of(*use.node).size();
    });
  }

  bool can_move(const Node& node) const {
    if (node.output()->type().rank() != order_.size()) return false;
    if (is_all_data(node) || dynamic_cast<const ops::SoftmaxLike*>(&node.op()) != nullptr) return true;
    const auto axes = node.op().traits().axes_input;
    if (node.op().is<ops::Pad>()) return node.input(3) == nullptr && known_ints(node.input(1));
    return axes && known_ints(node.input(*axes));
  }

  int64_t new_place_of(int64_t axis) const {
    return std::ranges::find(order_, static_cast<int64_t>(ops::resolve_axis(axis, order_.size()))) -
           order_.begin();
  }

  Value* moved_member(const Node& node) {
    Values inputs(node.inputs().begin(), node.inputs().end());
    for (Value*& input : std::span(inputs).first(operands_of(node).size()))
      input = input != nullptr ? moved(input) : nullptr;
    ir::OpPtr op = node.shared_op();
    const auto along = [&](int64_t axis) { op = ops::named(op->name(), {{"axis", new_place_of(axis)}}); };
    if (const auto* concat = node.op().as<ops::Concat>()) {
      along(*concat->axis);
    } else if (const auto* softmax = dynamic_cast<const ops::SoftmaxLike*>(&node.op())) {
      along(softmax->axis);
    } else if (node.op().is<ops::Pad>()) {
      const Ints pads = *known_ints(inputs[1]);
      Ints reordered(pads.size());
      for (size_t i = 0; i < pads.size(); ++i)
        reordered[i] = pads[i - i % order_.size() + order_[i % order_.size()]];
      inputs[1] = match_.list(reordered);
    } else if (const auto index = node.op().traits().axes_input) {
      Ints axes = *known_ints(inputs[*index]);
      for (int64_t& axis : axes) axis = new_place_of(axis);
      inputs[*index] =
          match_.constant(make_tensor(inputs[*index]->type().element(), {std::ssize(axes)}, axes));
    }
    return match_.add(op, std::move(inputs));
  }

  Value* moved_source(Value* source) {
    if (is_single(*source)) return source;
    if (source->constant()) {
      Shape shape = source->type().shape();
      shape.insert(shape.begin(), order_.size() - shape.size(), 1);
      const Tensor full = source->constant()->tensor().reshaped(shape);
      return match_.constant(ir::evaluate(ops::Transpose(order_), {&full, 1}, 1)[0]);
    }
    const Node* earlier = Match::producer<ops::Transpose>(source);
    return earlier != nullptr ? transposed(match_, earlier->input(0), composed(order_of(*earlier), order_))
                              : transposed(match_, source, order_);
  }

  Match& match_;
  Ints order_;
  std::vector<const Node*> members_;
  Values sources_;
  ir::ValueMap<Value*> moved_;
};

Proposal across_region(Match& match) {
  if (match.root().output()->type().rank() < 2) return no_match();
  TransposedRegion region(match);
  if (!region.meets_transpose()) return no_match();
  const auto gain = region.gain();
  if (!gain) return decline("an operand between the Transposes has a lower rank");
  return *gain > 0 ? region.moved(match.root().input(0)) : decline("as many Transposes would remain");
}

}  // namespace

void optimize_transposes(PassRun& run) {
  apply_rules(run, {rule<ops::Transpose>("idle", idle), rule<ops::Transpose>("twice", twice),
                    rule<ops::Transpose>("across other ops", across_region),
                    rule<ops::Reshape>("regrouped", transpose_of_groups)});
}

}  // namespace graphopt::passes
