#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"

namespace graphopt::target {

/// What a run must compute to know every size in a graph whose types are symbolic.
///
/// Values of one symbolic type share a slot, and nodes of one op on the same slots share an instruction, so
/// twelve equal layers cost as much as one. An instruction is the op's own shape rule. So a run checks all
/// that a plan for its shapes alone would check, and nothing rests on the symbolic rules being complete.
struct SizeProgram {
  /// A type that a run decides, or a small tensor that it computes before any kernel.
  struct Slot {
    const ir::Value* value;  ///< The first that has it.
    bool has_elements;
  };

  struct Instruction {
    enum class Kind : uint8_t {
      Formula,   ///< Evaluates the symbolic elements of the node's outputs.
      Infer,     ///< Applies the shape rule.
      Evaluate,  ///< Applies the shape rule and the reference kernel.
    };

    Kind kind;
    const ir::Node* node;
    size_t
        end_slot;  ///< Slots are numbered in the order of their definitions. Those before this now have one.
  };

  /// Empty if the graph has no free size. Throws if a run could not tell them all.
  static SizeProgram of(const ir::Graph& graph);

  bool is_empty() const { return slots.empty(); }

  /// Whether the node needs no kernel, as this computes its outputs.
  bool computes(const ir::Node* node) const { return computed.contains(node); }

  std::vector<Slot> slots;
  ir::ValueMap<size_t> slot_of;  ///< A value that has none is the same in each run.
  size_t input_slots = 0;
  std::vector<Instruction> instructions;
  std::unordered_set<const ir::Node*> computed;
  std::vector<ir::Dim> guards;  ///< As ir::Assumptions::guards().
};

}  // namespace graphopt::target
