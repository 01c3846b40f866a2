#include "onnx/ml/forest_builder.h"

#include <limits>

namespace graphopt::importer {
namespace {

using TreeMode = StatedTrees::Mode;
using TreeNode = StatedTrees::Node;

/// The nodes that a root reaches, each before its children, with the leaves last.
std::vector<size_t> parents_first(Translation& node, const StatedTrees& trees) {
  enum class Visit : uint8_t { Never, Open, Done };
  std::vector<Visit> visits(trees.nodes.size());
  std::vector<size_t> order;
  for (std::vector<size_t> stack = trees.roots; !stack.empty();) {
    const size_t at = stack.back();
    if (visits[at] != Visit::Never) {
      if (std::exchange(visits[at], Visit::Done) == Visit::Open) order.push_back(at);
      stack.pop_back();
      continue;
    }
    visits[at] = Visit::Open;
    if (trees.nodes[at].mode == TreeMode::Leaf) continue;
    for (const size_t child : {trees.nodes[at].if_true, trees.nodes[at].if_false}) {
      if (visits[child] == Visit::Open) node.refuse(ErrorCode::InvalidModel, "one of its trees has a cycle");
      if (visits[child] == Visit::Never) stack.push_back(child);
    }
  }
  std::ranges::reverse(order);
  std::ranges::stable_partition(order, [&](size_t each) { return trees.nodes[each].mode != TreeMode::Leaf; });
  return order;
}

/// The t for which x <= t means x <= bound, or x < bound if that is strict. NaN if no x is.
template <class Real>
Real inclusive_threshold(double bound, bool is_strict) {
  constexpr Real kLowest = -std::numeric_limits<Real>::infinity();
  if (is_strict && bound == kLowest) return NAN;
  const auto nearest = static_cast<Real>(bound);
  return nearest > bound || (is_strict && nearest == bound) ? std::nextafter(nearest, kLowest) : nearest;
}

template <class Real>
class ForestTables {
 public:
  ForestTables(Translation& node, const StatedTrees& trees, ops::Forest& op)
      : op_(op), numbers_(trees.nodes.size()) {
    const std::vector<size_t> order = parents_first(node, trees);
    for (size_t i = 0; i < order.size(); ++i) numbers_[order[i]] = static_cast<int32_t>(i);
    for (const size_t root : trees.roots) roots_.push_back(numbers_[root]);
    thresholds_.resize(
        std::ranges::count_if(order, [&](size_t at) { return trees.nodes[at].mode != TreeMode::Leaf; }));
    for (const size_t at : order) {
      const TreeNode& stated = trees.nodes[at];
      node.in_context([&] { stated.mode == TreeMode::Leaf ? add_leaf(stated) : add_split(stated); });
    }
  }

  Values constants(Translation& node, Value* rows) const {
    const auto list = [&](const auto& numbers) {
      return node.constant(Tensor::copy_of(numbers, {std::ssize(numbers)}));
    };
    const Tensor splits =
        Tensor::view(ElementType::Int32, splits_.data(), {std::ssize(splits_), ops::Forest::kSplitWords});
    return {
        rows,           list(roots_),  node.constant(splits.clone()), list(thresholds_), list(leaf_starts_),
        list(targets_), list(weights_)};
  }

 private:
  void add_leaf(const TreeNode& leaf) {
    for (const auto& [target, weight] : leaf.weights) {
      if (target < 0 || target >= op_.targets)
        fail(ErrorCode::InvalidModel, "a leaf has the target {}, but there are {}", target, op_.targets);
      if (weight == 0 && op_.aggregate == ops::Forest::Aggregate::Sum) continue;
      targets_.push_back(static_cast<int32_t>(target));
      weights_.push_back(static_cast<Real>(weight));
    }
    leaf_starts_.push_back(static_cast<int32_t>(targets_.size()));
  }

  void add_split(const TreeNode& stated) {
    const TreeMode mode = stated.mode;
    if (stated.feature < 0 || stated.feature >= INT32_MAX)
      fail(ErrorCode::InvalidModel, "a node reads the feature {}", stated.feature);
    op_.features = std::max(op_.features, stated.feature + 1);
    const bool is_negated = mode == TreeMode::Neq || ((mode == TreeMode::Gte || mode == TreeMode::Gt) &&
                                                      !std::isnan(stated.threshold));
    ops::Forest::Split split{.feature = static_cast<int32_t>(stated.feature),
                             .children = {numbers_[stated.if_true], numbers_[stated.if_false]},
                             .nan_child = (stated.nan_is_true || mode == TreeMode::Neq) != is_negated ? 0 : 1,
                             .first_member = static_cast<int32_t>(thresholds_.size())};
    if (is_negated) std::swap(split.children[0], split.children[1]);
    if (mode < TreeMode::Eq) {
      thresholds_[splits_.size()] =
          inclusive_threshold<Real>(stated.threshold, mode == TreeMode::Lt || mode == TreeMode::Gte);
    } else {
      thresholds_[splits_.size()] = NAN;  // For a set that turns out empty.
      for (const double member : mode == TreeMode::Member ? stated.members : std::vector{stated.threshold}) {
        if (static_cast<Real>(member) == member) thresholds_.push_back(static_cast<Real>(member));
      }
      std::sort(thresholds_.begin() + split.first_member, thresholds_.end());
      split.members = static_cast<int32_t>(thresholds_.size()) - split.first_member;
    }
    splits_.push_back(split);
  }

  ops::Forest& op_;
  std::vector<int32_t> numbers_;  // Of the stated nodes.
  std::vector<int32_t> roots_;
  std::vector<ops::Forest::Split> splits_;
  std::vector<Real> thresholds_;
  std::vector<int32_t> leaf_starts_{0};
  std::vector<int32_t> targets_;
  std::vector<Real> weights_;
};

}  // namespace

Value* add_forest(Translation& node, Value* rows, const StatedTrees& trees, ops::Forest op) {
  if (op.targets < 1 || op.targets > INT32_MAX)
    node.refuse(ErrorCode::InvalidModel, "it cannot have {} targets", op.targets);
  Values operands = rows->type().element() == ElementType::Float64
                        ? ForestTables<double>(node, trees, op).constants(node, rows)
                        : ForestTables<float>(node, trees, op).constants(node, rows);
  return node.emit(ir::share(op), std::move(operands), 1)[0];
}

}  // namespace graphopt::importer
