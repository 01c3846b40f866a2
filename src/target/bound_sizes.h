#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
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
  using Slots = SmallVector<size_t, 4>;

  BoundSizes(const ir::Graph& graph, const SizeProgram& program);
  BoundSizes(BoundSizes&&) = default;

  /// Returns whether they differ from the last, in which case compute() must follow.
  bool set_inputs(const RunInputs& inputs);

  /// Returns false if a shape rule refuses these sizes, or they are not what the symbolic types promise.
  [[nodiscard]] bool compute();

  /// Makes every slot count as changed in the next computation.
  void forget() { is_complete_ = false; }

  // These three search, and their answers hold for all runs: a fact stays where it is, and is updated there.
  const ir::Fact& fact(const ir::Value& value) const;
  std::optional<size_t> slot_of(const ir::Value* value) const;
  Slots slots_of(const ir::Node& node) const;

  bool has_changed(std::span<const size_t> slots) const;
  size_t bytes(size_t slot) const { return bytes_[slot]; }
  std::optional<int64_t> value_of(const ir::Dim& dim) const { return values_.of(dim); }

 private:
  /// An instruction with the places of its operands.
  struct Linked {
    SizeProgram::Instruction instruction;
    SmallVector<const ir::Fact*, 4> inputs;
    SmallVector<std::optional<size_t>, 1> outputs;
    Slots slots;
  };

  bool execute(const Linked& linked);
  void evaluate_formula(size_t slot);
  static std::vector<ir::Fact> results_of(const Linked& linked);
  void store(size_t slot, ir::Fact fact);
  bool is_as_promised(size_t slot);

  const SizeProgram& program_;

  // For each slot.
  std::vector<ir::Fact> facts_;
  std::vector<size_t> bytes_;
  std::vector<uint8_t> has_changed_;

  std::vector<std::pair<size_t, size_t>> inputs_;  // The numbers and slots of those that have one.
  std::vector<Linked> instructions_;
  ir::SizeValues values_;
  size_t defined_ = 0;
  bool inputs_agree_ = true;
  bool is_complete_ = false;
};

}  // namespace graphopt::target
