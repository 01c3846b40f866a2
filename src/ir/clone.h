#pragma once

#include "ir/graph.h"

namespace graphopt::ir {

/// Copies nodes into another graph, sharing their ops and the constants' data. Types are inferred afresh.
class Copier {
 public:
  /// The copies go before `next`, or at the end.
  explicit Copier(Graph& target, Node* next = nullptr) : target_(target), next_(next) {}

  /// From now on, what reads `original` reads `copy`.
  void map(const Value* original, Value* copy) { copies_[original] = copy; }
  bool knows(const Value* original) const { return copies_.contains(original); }

  /// `original` must be a constant, or mapped or copied already.
  Value* copy_of(const Value* original);

  void copy(const Node& node);

 private:
  Graph& target_;
  Node* next_;
  ValueMap<Value*> copies_{{nullptr, nullptr}};
};

/// A copy whose inputs have `input_types`, if those are given. Where `known` has a constant for an input, the
/// input stays, but its readers take the constant.
Graph clone(const Graph& graph, std::span<const Type> input_types = {},
            std::span<const ConstantPtr> known = {});

/// The same, with all that is known of each input.
Graph clone_with(const Graph& graph, std::span<const Fact> inputs);

}  // namespace graphopt::ir
