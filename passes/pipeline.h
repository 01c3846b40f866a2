#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include "passes/pass.h"

// Which passes there are, and when each runs. pipeline.cpp declares both.

namespace graphopt::passes {

/// A group of passes, with a folder of the same name.
enum class Stage : uint8_t { Simplify, Fuse, Quantize, Combine, Precision, Place, Layout, Chain, Memory };

std::string_view to_string(Stage stage);

/// A transformation that users can switch on and off.
struct Pass {
  std::string_view name;
  Stage stage;
  /// Null for a pass that works on a plan (see run_memory_stage()), or that has nothing to do.
  PassFunction run;
  std::string_view description;

  struct Details {
    std::vector<std::string_view> aliases;
    /// Whether its result is as good on any runtime, once it is written as standard ONNX.
    bool is_portable = false;
    bool is_on_by_default = true;
  };
  Details details;
};

/// Every pass. Within a stage they run in this order.
std::span<const Pass> catalogue();

/// The index in the catalogue of a name or an alias, in any letter case.
size_t pass_index(std::string_view name);

/// One function to run on the graph, or a group of tasks.
struct Task {
  std::string_view name;  ///< In dumps and errors.
  PassFunction run = nullptr;
  /// The index of the pass that switches it off and reports its work.
  std::optional<size_t> pass;

  /// A group runs these in turn, until none changes the graph or `max_rounds` rounds are over.
  std::vector<Task> members;
  size_t max_rounds = 1;
  std::function<bool(const ir::Graph&, const PassSet&)> condition;  ///< Empty for always.
};

/// What runs once for a session, on symbolic shapes.
const Task& optimization_pipeline();

/// What runs for each plan, on static shapes. It leaves a graph whose every node the backend can run.
const Task& specialization_pipeline();

/// The memory stage works on a plan, so the compiler implements it. Each returns its number of rewrites.
struct MemoryPlanner {
  absl::FunctionRef<size_t()> alias_buffers;
  absl::FunctionRef<size_t(bool reuses)> assign_offsets;
};

/// Runs the memory stage, and adds its work to the specialization's reports.
void run_memory_stage(const MemoryPlanner& planner, std::span<PassReport> reports);

/// Whether some of the pass's work is done for each plan.
bool runs_for_each_plan(const Pass& pass);

}  // namespace graphopt::passes
