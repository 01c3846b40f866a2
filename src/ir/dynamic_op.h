#pragma once

#include <graphopt/any_value.h>

#include <memory>
#include <span>
#include <vector>

#include "ir/inference.h"

// Ops whose results have no shape before they are computed. They run between plans, not within one.

namespace graphopt::ir {

class Graph;
class RunValue;

using RunValues = std::vector<RunValue>;
using Bodies = std::vector<std::shared_ptr<const Graph>>;

class DynamicOp : public Op {
 public:
  void compute(Inputs inputs, Outputs outputs) const final;
};

/// An op on tensors that allocates its own results.
class SelfSizingOp : public DynamicOp {
 public:
  /// The inputs have passed the shape rule. It may give more results than are asked for.
  virtual std::vector<Tensor> produce(Inputs inputs, size_t output_count) const = 0;
};

/// What an op needs of the runtime to run one of its bodies.
class BodyRunner {
 public:
  /// The results last until the next call, and may be moved from.
  virtual std::span<RunValue> run(size_t body, std::span<const RunValue> inputs) = 0;

 protected:
  ~BodyRunner() = default;
};

/// An op that may take and give sequences and optionals.
class ValueOp : public DynamicOp {
 public:
  /// An absent input is an empty value.
  virtual RunValues run(std::span<const RunValue> inputs, BodyRunner& bodies) const = 0;
};

/// An op with graphs of its own. A body sees nothing but its inputs: what it captures from the graph around
/// it comes last among them, and last among the node's.
class ControlOp : public ValueOp {
 public:
  const Bodies& bodies() const { return bodies_; }
  virtual OpPtr with_bodies(Bodies bodies) const = 0;

  /// Copies of the bodies, typed as closely as these inputs allow, with captured constants inside them.
  virtual std::vector<Graph> fit_bodies(Facts inputs) const = 0;

  /// The body that can replace the node, if these inputs determine one, as a constant condition does for If.
  virtual const Graph* certain_body(Facts /*inputs*/) const { return nullptr; }

 protected:
  Bodies bodies_;
};

/// Empty unless it is a ControlOp.
const Bodies& bodies_of(const Op& op);

/// Refuses bodies for an op that takes none.
OpPtr with_bodies(const OpPtr& op, Bodies bodies);

}  // namespace graphopt::ir
