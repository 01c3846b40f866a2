#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compile/shape_key.h"
#include "ir/graph.h"

namespace graphopt::compiler {

/// What a run gives a subgraph, as far as it decides a size.
struct StaticInputs {
  ShapeKey shapes;

  /// For each input, its tensor if its elements decide a shape, or else an empty handle. Empty if none does.
  std::span<const Tensor> values;
};

/// The class that holds these inputs alone.
std::vector<ir::Fact> exact_facts(const ir::Graph& graph, const StaticInputs& inputs);

/// Sorts a subgraph's inputs into classes, each of which one plan serves. The class is a function of the
/// sizes alone, so the bits of a result never depend on what ran before.
///
/// A free size of 0 or 1 stands for itself, as it changes what ops mean, and free sizes that are equal share
/// a symbol. Where the best layout and algorithm depend on the size, ranges of sizes are classes too. The
/// integers of an operand that decides a shape, such as a Slice's start, are free sizes with a sign.
class SizeClasses {
 public:
  /// Borrows the graph.
  explicit SizeClasses(const ir::Graph& graph);

  /// Equal for the inputs of one class. Nothing if they are the only ones in it.
  std::optional<Shape> key_of(const StaticInputs& inputs) const;

  /// What is known of each input throughout their class.
  std::vector<ir::Fact> facts_of(const StaticInputs& inputs) const;

 private:
  class Symbols;

  bool is_free(size_t input, size_t axis) const;

  const ir::Graph& graph_;
  std::vector<std::vector<bool>> is_fixed_;  // For each axis of each input that has a rank.
  size_t spatial_axes_ = 0;                  // The most among its convolutions and poolings, up to 2.
};

}  // namespace graphopt::compiler
