#include "passes/rewrite.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <unordered_set>

#include "base/fail.h"
#include "ir/clone.h"
#include "ir/fused.h"

namespace graphopt::passes {

std::pair<Value*, Value*> Match::operands(const Node& node) {
  if (node.op().traits().commutative) {
    if (next_swap_ == swaps_.size()) swaps_.push_back(false);
    if (swaps_[next_swap_++]) return {node.input(1), node.input(0)};
  }
  return {node.input(0), node.input(1)};
}

Value* Match::constant(Tensor tensor) {
  return constants_.emplace_back(graph_.add_constant(std::move(tensor)));
}

std::vector<Value*> Match::add_copy_of(const ir::Graph& body, std::span<Value* const> inputs) {
  ir::Copier copier(graph_, &root_);
  for (size_t i = 0; i < inputs.size(); ++i) copier.map(body.inputs()[i], inputs[i]);
  for (const Node& node : body.nodes()) {
    copier.copy(node);
    // Until the analysis runs again.
    graph_.before(root_)->exactness = ir::Exactness::Full;
  }
  std::vector<Value*> outputs;
  for (const ir::Output& output : body.outputs().first(root_.outputs().size()))
    outputs.push_back(copier.copy_of(output.value));
  return outputs;
}

Node& Match::add_node(ir::OpPtr op, Values inputs, size_t output_count) {
  return *added_.emplace_back(
      &graph_.add_node({std::move(op), std::move(inputs), output_count, root_.origins, exactness()}, &root_));
}

ir::Exactness Match::exactness() const {
  ir::Exactness of_all = ir::Exactness::None;
  std::optional<ir::Exactness> of_gemms;
  const auto count = [&](const Node* node) {
    of_all = std::max(of_all, node->exactness);
    if (main_op(node->op()).traits().gemm_like)
      of_gemms = std::max(of_gemms.value_or(ir::Exactness::None), node->exactness);
  };
  count(&root_);
  std::ranges::for_each(absorbed_, count);
  return of_gemms.value_or(of_all);
}

void Match::withdraw(Node& node) {
  std::erase(added_, &node);
  graph_.erase(node);
}

class Driver {
 public:
  Driver(PassRun& run, std::span<const Rule> rules)
      : run_(run), graph_(run.graph), rules_(rules), first_count_(run.rules.size()) {
    for (const Rule& rule : rules) run.rules.emplace_back(rule.name, 0);
  }

  void sweep() {
    // A rewrite erases only the root and nodes before it, so the later entries stay valid.
    const auto index = graph_.index();
    const auto is_wanted = [&](ir::OpKind kind) {
      return std::ranges::any_of(rules_, [&](const Rule& rule) { return has_root(rule, kind); });
    };
    for (size_t i = 0; i < index.size(); ++i) {
      constexpr size_t kLookAhead = 12;
      if (i + kLookAhead < index.size() && is_wanted(index[i + kLookAhead].kind))
        index[i + kLookAhead].node->prefetch();
      const auto [kind, node] = index[i];
      if (!stale_.empty() && stale_.erase(node) > 0 && ir::Graph::refine(*node)) mark_readers_stale(*node);
      if (is_wanted(kind) && !node->is_dead()) visit(*node);
    }
  }

 private:
  static bool has_root(const Rule& rule, ir::OpKind kind) {
    return rule.roots.empty() || std::ranges::find(rule.roots, kind) != rule.roots.end();
  }

  void visit(Node& root) {
    std::string first_objection;
    for (const Rule& rule : rules_) {
      if (!has_root(rule, root.op().kind_of())) continue;
      std::vector<bool> swaps;
      do {
        Match match(graph_, root, swaps);
        Proposal proposal = rule.propose(match);
        if (!proposal.replacements.empty()) {
          proposal.replacements.resize(root.outputs().size());
          proposal.objection = find_objection(match, proposal);
          if (proposal.objection.empty()) {
            ++run_.rules[first_count_ + (&rule - rules_.data())].second;
            return commit(match, proposal);
          }
        }
        discard(match);
        if (first_objection.empty()) first_objection = std::move(proposal.objection);
      } while (advance(swaps));
    }
    if (!first_objection.empty()) {
      run_.declined.push_back({root.name(), std::move(first_objection)});
    }
  }

  /// Steps to the next combination of operand orders, like a binary counter. False after the last.
  static bool advance(std::vector<bool>& swaps) {
    while (!swaps.empty() && swaps.back()) swaps.pop_back();
    if (swaps.empty()) return false;
    swaps.back() = true;
    return true;
  }

  static std::string find_objection(const Match& match, const Proposal& proposal) {
    const auto is_inside = [&](const ir::Use& use) {
      return use.node == &match.root_ || std::ranges::count(match.absorbed_, use.node) > 0;
    };
    for (const Node* inner : match.absorbed_) {
      for (const Value* value : inner->outputs()) {
        if (value->is_output()) return text("the inner value {} is an output", quote(value->name));
        if (!std::ranges::all_of(value->uses(), is_inside)) {
          return text("the inner value {} has another reader", quote(value->name));
        }
      }
    }
    for (size_t i = 0; i < proposal.replacements.size(); ++i) {
      const Value* old = match.root_.output(i);
      const Value* replacement = proposal.replacements[i];
      if (replacement == nullptr && !old->is_dead()) return text("its output {} is read", quote(old->name));
      if (replacement != nullptr && replacement->type().contradicts(old->type())) {
        fail(ErrorCode::Internal, "a rewrite of {} would turn {} into {}", describe(match.root_), old->type(),
             replacement->type());
      }
    }
    return {};
  }

  void commit(Match& match, const Proposal& proposal) {
    Node& root = match.root_;
    mark_readers_stale(root);
    if (!match.added_.empty()) match.added_.back()->origins = take_origins(match);
    for (size_t i = 0; i < proposal.replacements.size(); ++i) {
      Value* replacement = proposal.replacements[i];
      if (replacement == nullptr) continue;
      if (replacement->name.empty()) replacement->name = root.output(i)->name;
      graph_.replace_uses(root.output(i), replacement);
    }
    for (Value* constant : match.constants_) graph_.release_if_dead(constant);
    graph_.erase_with_producers(root);
    ++run_.rewrites;
  }

  /// Producers first. The first list is moved, so that merging a long chain takes linear time.
  static std::vector<ir::Origin> take_origins(Match& match) {
    std::vector<Node*> merged(match.absorbed_.rbegin(), match.absorbed_.rend());
    merged.push_back(&match.root_);
    std::vector<ir::Origin> origins = std::exchange(merged.front()->origins, {});
    for (Node* node : merged)
      std::ranges::move(std::exchange(node->origins, {}), std::back_inserter(origins));
    return origins;
  }

  void discard(Match& match) {
    // Erasing a node frees the constants that only it read, so those that nothing read go first.
    for (Value* constant : match.constants_) graph_.release_if_dead(constant);
    std::for_each(match.added_.rbegin(), match.added_.rend(), [&](Node* node) { graph_.erase(*node); });
  }

  void mark_readers_stale(const Node& node) {
    for (const Value* output : node.outputs()) {
      for (const ir::Use& use : output->uses()) stale_.insert(use.node);
    }
  }

  PassRun& run_;
  ir::Graph& graph_;
  std::span<const Rule> rules_;
  size_t first_count_;
  std::unordered_set<const Node*> stale_;
};

void apply_rules(PassRun& run, std::initializer_list<Rule> rules) { Driver(run, rules).sweep(); }

}  // namespace graphopt::passes
