#pragma once

#include <unordered_set>

#include "passes/pass.h"

namespace graphopt::passes {

/// Makes nodes compute in another type, each with a Cast back for its readers. Readers that are retyped too
/// skip that Cast, and no value is converted twice.
class Retyping {
 public:
  /// Calls `visit` on each node in turn, which may retype it.
  static void apply(PassRun& run, ElementType type, absl::FunctionRef<void(Retyping&, ir::Node&)> visit);

  /// Converts the inputs that are chosen, and erases the node.
  void retype(ir::Node& node, absl::FunctionRef<bool(size_t input)> is_chosen);

  /// Treats a Cast as a Cast back. Its input has the new type, or is cast back from it.
  void let_readers_skip(ir::Node& cast);

  /// Whether it is the result of a retyped node, cast back.
  bool is_cast_back(const ir::Value* value) const { return casts_back_.contains(value->producer()); }

 private:
  Retyping(PassRun& run, ElementType type) : run_(run), type_(type) {}

  ir::Value* converted(ir::Value* value, ir::Node& reader);

  PassRun& run_;
  ElementType type_;
  ir::ValueMap<ir::Value*> converted_;
  std::unordered_set<ir::Node*> casts_back_;
};

}  // namespace graphopt::passes
