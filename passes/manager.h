#pragma once

#include <string_view>
#include <vector>

#include "passes/pass.h"

namespace graphopt::passes {

/// Runs the enabled passes on one graph, and keeps the record of what each did.
class PassManager {
 public:
  PassManager(ir::Graph& graph, const SessionOptions& options, const target::Backend& backend);

  /// Runs the stages that take symbolic shapes, each to a fixed point. Bodies get the same; their outputs
  /// may go on to decide something outside.
  void optimize(bool outputs_decide = false);

  /// Readies an optimized graph, now with static inputs, for the backend: settles its shapes, takes apart
  /// the fusions that the backend declines, places the nodes and chooses layouts.
  std::vector<UnfusedNode> specialize();

  /// One for each pass in the catalogue.
  std::vector<PassReport> take_reports() && { return std::move(reports_); }

 private:
  void run_stage(Stage stage);

  // These return whether the graph changed.
  bool optimize_bodies();
  void tidy_after(Stage stage);
  bool run_pass(size_t index);
  bool run_step(std::string_view name, void (*step)(PassRun&), PassReport* report = nullptr);

  ir::Graph& graph_;
  const SessionOptions& options_;
  const target::Backend& backend_;
  std::vector<PassReport> reports_;
  std::vector<PassReport> body_reports_;
  std::vector<UnfusedNode> unfused_;
};

/// Adds what the passes did elsewhere, or later. Each list has one report for each pass.
void add_reports(std::vector<PassReport>& total, const std::vector<PassReport>& more);

}  // namespace graphopt::passes
