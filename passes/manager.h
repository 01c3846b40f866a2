#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "passes/pipeline.h"

namespace graphopt::passes {

/// Runs the pipelines on one graph, and reports what each pass did.
class PassManager {
 public:
  PassManager(ir::Graph& graph, const SessionOptions& options, const target::Backend& backend);

  /// Runs optimization_pipeline(). `outputs_must_be_exact` is for a body whose results must stay exact.
  void optimize(bool outputs_must_be_exact = false);

  /// Runs specialization_pipeline() on an optimized graph with static inputs. Returns the fused nodes that
  /// the backend declined.
  std::vector<UnfusedNode> specialize();

  /// For the constants that a pass has rearranged, or copied into larger ones.
  const ConstantSources& constant_sources() const { return constant_sources_; }

  /// One for each pass in the catalogue.
  std::vector<PassReport> take_reports() && { return std::move(reports_); }

 private:
  // These return whether the graph changed.
  bool run_task(const Task& task);
  bool run_group(const Task& group);
  bool run_function(const Task& task);

  ir::Graph& graph_;
  const SessionOptions& options_;
  const target::Backend& backend_;
  bool outputs_decide_ = false;
  std::vector<PassReport> reports_;
  std::vector<PassReport> body_reports_;
  std::vector<UnfusedNode> unfused_;
  ConstantSources constant_sources_;
};

/// Adds up the reports of bodies or of specializations. Each list has one report for each pass.
class ReportTotal {
 public:
  explicit ReportTotal(std::vector<PassReport> first = {});

  /// Leaves out the declined rewrites that an earlier list has.
  void add(const std::vector<PassReport>& more);

  std::vector<PassReport> take() && { return std::move(total_); }

 private:
  void note_declined(const std::vector<PassReport>& reports);

  std::vector<PassReport> total_;
  std::set<std::tuple<size_t, std::string, std::string>> declined_;  // Pass, node and reason.
};

/// The same for one list.
void add_reports(std::vector<PassReport>& total, const std::vector<PassReport>& more);

}  // namespace graphopt::passes
