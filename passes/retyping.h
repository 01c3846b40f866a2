#pragma once

#include <unordered_set>

#include "passes/pass.h"

namespace graphopt::passes {

/// Gives nodes twins that compute in another type, each with a Cast back for any reader that is left. Readers
/// that get a twin too skip that Cast, and no value is converted twice.
class Retyping {
 public:
  /// Calls `visit` on each node in turn, which may retype it.
  static void apply(PassRun& run, ElementType type, absl::FunctionRef<void(Retyping&, ir::Node&)> visit);

  /// Converts the inputs at the chosen places, and erases the node.
  void retype(ir::Node& node, absl::FunctionRef<bool(size_t input)> is_chosen);

  /// Whether it is a twin's result, cast back.
  bool has_twin(const ir::Value* value) const { return casts_back_.contains(value->producer()); }

 private:
  Retyping(PassRun& run, ElementType type) : run_(run), type_(type) {}

  ir::Value* converted(ir::Value* value, ir::Node& reader);

  PassRun& run_;
  ElementType type_;
  ir::ValueMap<ir::Value*> twins_;
  std::unordered_set<ir::Node*> casts_back_;
};

}  // namespace graphopt::passes
