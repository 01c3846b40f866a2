#pragma once

#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"
#include "ops/definition.h"

// The types within the bodies of If, Loop and Scan.

namespace graphopt::ops {

/// The inputs of a body: first some of its own, then values that go round from one iteration to the next,
/// then more of its own, then what it captures.
struct BodyInputs {
  std::vector<ir::Type> types;
  ir::Facts captures;
  size_t first_carried = 0;
  size_t carried = 0;

  /// The outputs that become the carried inputs start here.
  size_t first_result = 0;
};

/// A copy of the body whose input types hold in every iteration, and are as close as that allows. A body that
/// these types do not fit may never be run with them, so it is typed loosely instead of refused.
ir::Graph fit_body(const ir::Graph& body, BodyInputs inputs);

/// The types that the body would give for these inputs, as far as they follow without a run.
std::vector<ir::Type> output_types(const ir::Graph& body, const std::vector<ir::Fact>& inputs);

/// A type that holds for the values of both. Refuses two that have none.
ir::Type common_type(const ir::Type& a, const ir::Type& b);

/// The sizes that have a meaning outside a body: the static ones, and those of its node's inputs.
class OuterSizes {
 public:
  explicit OuterSizes(ir::Facts inputs = {});

  /// The same type with a new unknown for each other size.
  ir::Type seen_from_outside(const ir::Type& type) const;

 private:
  std::unordered_set<std::string> keys_;
};

}  // namespace graphopt::ops
