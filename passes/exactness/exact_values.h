#pragma once

#include "ir/graph.h"

namespace graphopt::passes {

/// Which exact values each of a graph's tensors may hold. A graph input may hold any. A product with trained
/// weights keeps only the zeros of its input, and adding a bias removes those too.
class ExactValues {
 public:
  explicit ExactValues(const ir::Graph& graph);

  ir::Exactness in(const ir::Node& node) const { return known_.at(node.output()).exact; }

 private:
  struct Contents {
    ir::Exactness exact = ir::Exactness::Full;
    bool is_bias = false;  ///< A constant with no zero and few round numbers.
  };

  Contents of(const ir::Value* value);
  Contents of_result(const ir::Node& node);
  ir::Exactness of_product(const ir::Node& node);
  static ir::Exactness of_sum(Contents a, Contents b);

  ir::ValueMap<Contents> known_;
};

/// Whether it is a constant whose numbers are mostly round, as hand-written ones are.
bool has_round_numbers(const ir::Value* value);

}  // namespace graphopt::passes
