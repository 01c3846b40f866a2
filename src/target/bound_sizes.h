#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <absl/functional/function_ref.h>
#include "ir/size_values.h"
#include "target/size_program.h"

namespace graphopt::target {

/// The inputs of a run, by their numbers. Only those that decide a size are asked for their elements.
struct RunInputs {
  absl::FunctionRef<const Shape&(size_t)> shape;
  absl::FunctionRef<const Tensor&(size_t)> elements;
};

/// Runs a SizeProgram, and holds its slots. It repeats only the instructions whose operands have changed.
class BoundSizes {
 public:
  BoundSizes(const ir::Graph& graph, const SizeProgram& program);

  /// Returns whether they differ from the last, in which case compute() must follow.
  bool set_inputs(const RunInputs& inputs);

  /// Returns false if a shape rule refuses these sizes, or they are not what the symbolic types promise.
  [[nodiscard]] bool compute();

  /// Makes every slot count as changed in the next computation.
  void forget() { is_complete_ = false; }

  const ir::Fact& fact(const ir::Value& value) const;
  bool has_changed(const ir::Value* value) const;
  bool has_changed(const ir::Node& node) const;
  std::optional<int64_t> value_of(const ir::Dim& dim) const { return values_.of(dim); }

 private:
  bool execute(const SizeProgram::Instruction& instruction);
  void evaluate_formula(size_t slot);
  std::vector<ir::Fact> results_of(const SizeProgram::Instruction& instruction) const;
  void store(size_t slot, ir::Fact fact);
  bool is_as_promised(size_t slot);

  const ir::Graph& graph_;
  const SizeProgram& program_;
  std::vector<ir::Fact> facts_;
  std::vector<bool> has_changed_;
  ir::SizeValues values_;
  size_t defined_ = 0;
  bool inputs_agree_ = true;
  bool is_complete_ = false;
};

}  // namespace graphopt::target
