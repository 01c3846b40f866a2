#pragma once

#include <vector>

#include "ir/graph.h"

namespace graphopt::ir {

using Values = std::vector<Value*>;

inline Values to_values(std::span<Value* const> values) { return {values.begin(), values.end()}; }

/// Somewhere to put new nodes and constants.
class Builder {
 public:
  virtual Node& add_node(OpPtr op, Values inputs, size_t output_count) = 0;
  virtual Value* constant(Tensor tensor) = 0;

  /// Adds a node with one output.
  template <class Op>
  Value* add(Op op, Values inputs) {
    return add_node(share(std::move(op)), std::move(inputs), 1).output();
  }

  Value* list(const Ints& values);
  Value* scalar_like(const Value* model, double number);

 protected:
  ~Builder() = default;
};

/// Adds them at a graph's end.
class GraphBuilder final : public Builder {
 public:
  explicit GraphBuilder(Graph& graph) : graph_(graph) {}

  Node& add_node(OpPtr op, Values inputs, size_t output_count) override {
    return graph_.add_node({std::move(op), std::move(inputs), output_count});
  }
  Value* constant(Tensor tensor) override { return graph_.add_constant(std::move(tensor)); }

 private:
  Graph& graph_;
};

}  // namespace graphopt::ir
