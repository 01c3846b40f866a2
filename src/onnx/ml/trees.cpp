#include <array>
#include <map>
#include <set>

#include "onnx/ml/forest_builder.h"
#include "onnx/ml/scores.h"
#include "onnx/ml/tables.h"
#include "tensor/elements.h"

// The three tree ensembles of ai.onnx.ml.

namespace graphopt::importer {
namespace {

/// Takes attributes that are the columns of one table.
class Columns {
 public:
  Columns(Translation& node, size_t rows) : node_(node), rows_(rows) {}

  Ints ints(const std::string& name, bool is_optional = false) const {
    return checked(node_.take(name, Ints{}), name, is_optional);
  }
  std::vector<double> reals(const std::string& name) const {
    return checked(take_reals(node_, name), name, false);
  }

 private:
  template <class List>
  List checked(List list, const std::string& name, bool is_optional) const {
    if (is_optional && list.empty()) list.resize(rows_);
    if (list.size() != rows_)
      node_.refuse(ErrorCode::InvalidModel, "{} has {} entries, but needs {}", name, list.size(), rows_);
    return list;
  }

  Translation& node_;
  size_t rows_;
};

StatedTrees trees_with_tests(Translation& node, const std::vector<double>& modes,
                             const std::string& thresholds_name) {
  const Columns columns(node, modes.size());
  const Ints features = columns.ints("nodes_featureids");
  const Ints nan_is_true = columns.ints("nodes_missing_value_tracks_true", true);
  const std::vector<double> thresholds = columns.reals(thresholds_name);
  take_reals(node, "nodes_hitrates");
  StatedTrees trees;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (!(modes[i] >= 0 && modes[i] <= static_cast<int>(StatedTrees::Mode::Leaf)))
      node.refuse(ErrorCode::InvalidModel, "node {} has an unknown mode", i);
    trees.nodes.push_back({.mode = static_cast<StatedTrees::Mode>(static_cast<int>(modes[i])),
                           .feature = features[i],
                           .threshold = thresholds[i],
                           .nan_is_true = nan_is_true[i] != 0});
  }
  return trees;
}

/// The form of the classifier and the regressor, whose leaves' attributes start with `prefix`.
StatedTrees take_numbered_trees(Translation& node, const std::string& prefix) {
  static constexpr std::array<std::string_view, 8> kModes{
      "BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "", "LEAF"};
  std::vector<double> modes;
  for (const std::string& name : node.take("nodes_modes", ir::Strings{}))
    modes.push_back(name.empty() ? -1
                                 : static_cast<double>(std::ranges::find(kModes, name) - kModes.begin()));
  StatedTrees trees = trees_with_tests(node, modes, "nodes_values");
  const Columns columns(node, modes.size());
  const Ints tree_ids = columns.ints("nodes_treeids");
  const Ints node_ids = columns.ints("nodes_nodeids");
  const Ints if_true = columns.ints("nodes_truenodeids");
  const Ints if_false = columns.ints("nodes_falsenodeids");

  std::map<std::pair<int64_t, int64_t>, size_t> places;
  std::set<int64_t> begun;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (!places.try_emplace({tree_ids[i], node_ids[i]}, i).second)
      node.refuse(ErrorCode::InvalidModel, "tree {} has two nodes {}", tree_ids[i], node_ids[i]);
    if (begun.insert(tree_ids[i]).second) trees.roots.push_back(i);
  }
  const auto place_of = [&](int64_t tree, int64_t id) {
    const auto found = places.find({tree, id});
    if (found == places.end()) node.refuse(ErrorCode::InvalidModel, "tree {} has no node {}", tree, id);
    return found->second;
  };
  for (size_t i = 0; i < modes.size(); ++i) {
    if (trees.nodes[i].mode == StatedTrees::Mode::Leaf) continue;
    trees.nodes[i].if_true = place_of(tree_ids[i], if_true[i]);
    trees.nodes[i].if_false = place_of(tree_ids[i], if_false[i]);
  }

  const std::vector<double> weights = take_reals(node, prefix + "_weights");
  const Columns entries(node, weights.size());
  const Ints leaf_trees = entries.ints(prefix + "_treeids");
  const Ints leaves = entries.ints(prefix + "_nodeids");
  const Ints targets = entries.ints(prefix + "_ids");
  for (size_t i = 0; i < weights.size(); ++i)
    trees.nodes[place_of(leaf_trees[i], leaves[i])].weights.emplace_back(targets[i], weights[i]);
  return trees;
}

/// The form of TreeEnsemble, which lists its leaves apart.
StatedTrees take_listed_trees(Translation& node) {
  StatedTrees trees = trees_with_tests(node, take_reals(node, "nodes_modes"), "nodes_splits");
  const size_t splits = trees.nodes.size();
  const std::vector<double> weights = take_reals(node, "leaf_weights");
  const Ints targets = Columns(node, weights.size()).ints("leaf_targetids");
  for (size_t i = 0; i < weights.size(); ++i) trees.nodes.push_back({.weights = {{targets[i], weights[i]}}});

  const auto place_of = [&](int64_t id, bool is_leaf) {
    if (id < 0 || std::cmp_greater_equal(id, is_leaf ? weights.size() : splits))
      node.refuse(ErrorCode::InvalidModel, "it has no {} {}", is_leaf ? "leaf" : "node", id);
    return id + (is_leaf ? splits : 0);
  };
  const Columns columns(node, splits);
  for (const bool way : {true, false}) {
    const Ints ids = columns.ints(text("nodes_{}nodeids", way ? "true" : "false"));
    const Ints are_leaves = columns.ints(text("nodes_{}leafs", way ? "true" : "false"));
    for (size_t i = 0; i < splits; ++i)
      (way ? trees.nodes[i].if_true : trees.nodes[i].if_false) = place_of(ids[i], are_leaves[i] != 0);
  }
  for (const int64_t root : node.take("tree_roots", Ints{})) trees.roots.push_back(place_of(root, false));

  const std::vector<double> members = take_reals(node, "membership_values");
  auto first = members.begin();
  for (StatedTrees::Node& each : trees.nodes) {
    if (each.mode != StatedTrees::Mode::Member) continue;
    if (first == members.end()) node.refuse(ErrorCode::InvalidModel, "membership_values has too few sets");
    const auto end = std::find_if(first, members.end(), [](double member) { return std::isnan(member); });
    each.members.assign(first, end);
    first = end == members.end() ? end : end + 1;
  }
  return trees;
}

Value* forest_rows(Translation& node) {
  const bool is_double = node.input(0)->type().element() == ElementType::Float64;
  return feature_rows(node, is_double ? ElementType::Float64 : ElementType::Float32);
}

Value* plus_base(Translation& node, Value* scores, const std::vector<double>& base, int64_t columns) {
  if (base.empty()) return scores;
  if (std::ssize(base) != columns)
    node.refuse(ErrorCode::InvalidModel, "it has {} base values for {} scores", base.size(), columns);
  return node("Add", {scores, node.constant(make_tensor(scores->type().element(), {columns}, base))});
}

Values regress(Translation& node, const StatedTrees& trees, ElementType result) {
  static constexpr std::array<std::string_view, 4> kAggregates{"AVERAGE", "SUM", "MIN", "MAX"};
  Attribute aggregate = node.take("aggregate_function").value_or("SUM");
  if (const auto* number = std::get_if<int64_t>(&aggregate);
      number != nullptr && *number >= 0 && *number < std::ssize(kAggregates))
    aggregate = std::string(kAggregates[*number]);
  const auto* name = std::get_if<std::string>(&aggregate);
  const bool is_average = name != nullptr && *name == kAggregates[0];
  ops::Forest op;
  op.targets = node.take_int("n_targets", 1);
  if (!is_average)
    node.in_context(
        [&] { ir::Field("aggregate_function", op.aggregate, ops::Forest::kAggregates).set(aggregate); });

  Value* scores = add_forest(node, forest_rows(node), trees, op);
  if (is_average)
    scores = node("Div", {scores, node.scalar_like(scores, static_cast<double>(trees.roots.size()))});
  scores = plus_base(node, scores, take_reals(node, "base_values"), op.targets);
  return {node.cast(PostTransform(node)(scores, op.targets), result)};
}

Values tree_ensemble(Translation& node) {
  return regress(node, take_listed_trees(node), node.input(0)->type().element());
}

Values tree_regressor(Translation& node) {
  return regress(node, take_numbered_trees(node, "target"), ElementType::Float32);
}

Values tree_classifier(Translation& node) {
  const ClassLabels labels(node);
  const PostTransform transform(node);
  StatedTrees trees = take_numbered_trees(node, "class");
  std::vector<double> base = take_reals(node, "base_values");
  std::set<int64_t> scored;
  bool has_margins = transform.is_logistic();
  for (const StatedTrees::Node& leaf : trees.nodes) {
    for (const auto& [target, weight] : leaf.weights) {
      scored.insert(target);
      has_margins |= weight < 0;
    }
  }
  ops::Forest op;
  op.targets = labels.count();
  // Converters score the second of two classes under the first one's number.
  const bool has_one_score = labels.count() == 2 && scored == std::set<int64_t>{0};
  if (has_one_score) {
    op.targets = 1;
    if (base.size() == 2) base.pop_back();
  }
  Value* scores = plus_base(node, add_forest(node, forest_rows(node), trees, op), base, op.targets);
  if (!has_one_score)
    return {labels.of_highest(scores), node.cast(transform(scores, op.targets), ElementType::Float32)};
  return {labels.by_threshold(scores, has_margins ? 0 : 0.5),
          node.cast(transform.for_two_classes(scores, !has_margins), ElementType::Float32)};
}

}  // namespace

Translators ml_tree_translators() {
  return {{"TreeEnsemble", tree_ensemble},
          {"TreeEnsembleClassifier", tree_classifier},
          {"TreeEnsembleRegressor", tree_regressor}};
}

}  // namespace graphopt::importer
