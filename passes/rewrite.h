#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include <absl/functional/function_ref.h>
#include "base/format.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "passes/pass.h"

// A rule only proposes: it looks at one node, the root, and returns the values that should replace its
// outputs. The driver does the rest. It tries both orders of commutative operands, refuses a match whose
// inner values have other readers, checks the types, moves the readers, and clears away dead nodes.

namespace graphopt::passes {

using ir::Node;
using ir::Value;
using ir::Values;

struct Proposal {
  Proposal() = default;
  Proposal(Value* replacement) : replacements{replacement} {}
  Proposal(std::vector<Value*> values) : replacements(std::move(values)) {}

  /// One for each of the root's outputs. Those left out must have no readers.
  std::vector<Value*> replacements;

  /// Why a near match is left alone.
  std::string objection;
};

/// The pattern is not there.
inline Proposal no_match() { return {}; }

/// The pattern is there, but a condition fails. `graphopt inspect` shows the reason.
template <class... Args>
Proposal decline(Pattern<Args...> reason, const Args&... arguments) {
  Proposal proposal;
  proposal.objection = text<Args...>(reason, arguments...);
  return proposal;
}

/// For a rewrite that rounds differently, where Node::exactness forbids that.
inline Proposal decline_inexact() { return decline("the exact result decides something later"); }

/// A rule's view of the graph during one attempt.
class Match final : public ir::Builder {
 public:
  const Node& root() const { return root_; }

  /// A binary node's inputs. If its op is commutative, the rule is tried with both orders.
  std::pair<Value*, Value*> operands(const Node& node);

  /// The producer of `value`, if its op is one of these; with none named, whatever it is.
  template <class... Ops>
  static const Node* producer(const Value* value) {
    const Node* node = value->producer();
    return node != nullptr && (sizeof...(Ops) == 0 || node->op().is<Ops...>()) ? node : nullptr;
  }

  /// The same, for a producer that the replacement will stand for, so that nothing else may read it.
  template <class... Ops>
  const Node* absorb(const Value* value) {
    if (producer<Ops...>(value) == nullptr) return nullptr;
    absorbed_.push_back(value->producer());
    return value->producer();
  }

  /// The strictest exactness of the root and the absorbed nodes, which added nodes inherit. If there are
  /// convolutions or GEMMs among them, only those count: a Relu after a trained layer gives its exact zeros
  /// however the layer rounds.
  ir::Exactness exactness() const;

  /// Adds it before the root.
  Node& add_node(ir::OpPtr op, Values inputs, size_t output_count) override;
  Value* constant(Tensor tensor) override;

  /// Takes back a node that was added, and that nothing reads.
  void withdraw(Node& node);

  /// Adds the nodes of `body`, which keep their own origins, and returns its outputs. The match must then
  /// fire.
  std::vector<Value*> add_copy_of(const ir::Graph& body, std::span<Value* const> inputs);

 private:
  friend class Driver;

  Match(ir::Graph& graph, Node& root, std::vector<bool>& swaps) : graph_(graph), root_(root), swaps_(swaps) {}

  ir::Graph& graph_;
  Node& root_;
  std::vector<bool>& swaps_;  // For each commutative node met so far, whether this attempt swaps it.
  size_t next_swap_ = 0;
  std::vector<Node*> absorbed_;
  std::vector<Node*> added_;
  std::vector<Value*> constants_;
};

struct Rule {
  std::string_view name;
  std::span<const ir::OpKind> roots;  ///< Empty for any.
  std::function<Proposal(Match&)> propose;
};

/// A rule for roots whose op is one of these; with none named, for all.
template <class... Roots>
Rule rule(std::string_view name, std::function<Proposal(Match&)> propose) {
  static constexpr std::array<ir::OpKind, sizeof...(Roots)> kRoots{&typeid(Roots)...};
  return {name, kRoots, std::move(propose)};
}

/// Visits each node once, producers first, and applies the first rule that fires on it. Readers of a
/// replaced value have their types inferred again before they are visited.
void apply_rules(PassRun& run, std::initializer_list<Rule> rules);

}  // namespace graphopt::passes
