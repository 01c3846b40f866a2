#include "passes/manager.h"

#include <algorithm>
#include <iterator>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "ir/print.h"
#include "ir/verify.h"

namespace graphopt::passes {
namespace {

void count_rule(PassReport& report, std::string_view rule, size_t rewrites) {
  auto found = std::ranges::find(report.rules, rule, &RuleReport::name);
  if (found == report.rules.end()) found = report.rules.insert(found, {std::string(rule)});
  found->rewrites += rewrites;
}

}  // namespace

PassManager::PassManager(ir::Graph& graph, const SessionOptions& options, const target::Backend& backend)
    : graph_(graph), options_(options), backend_(backend) {
  reports_.reserve(catalogue().size());
  for (const Pass& pass : catalogue()) {
    reports_.push_back(
        {std::string(pass.name), std::string(to_string(pass.stage)), options.passes.contains(pass.name)});
  }
}

void PassManager::optimize(bool outputs_must_be_exact) {
  if (options_.dump) options_.dump("Import", ir::print(graph_));
  outputs_decide_ = outputs_must_be_exact;
  run_task(optimization_pipeline());
  add_reports(reports_, body_reports_);
}

std::vector<UnfusedNode> PassManager::specialize() {
  run_task(specialization_pipeline());
  return std::move(unfused_);
}

bool PassManager::run_task(const Task& task) {
  if (task.pass && !reports_[*task.pass].enabled) return false;
  if (task.condition && !task.condition(graph_, options_.passes)) return false;
  return task.run != nullptr ? run_function(task) : run_group(task);
}

bool PassManager::run_group(const Task& group) {
  const size_t size = group.members.size();
  bool has_changed = false;
  // The fixed point is reached when every member in turn has found nothing to do.
  for (size_t next = 0, idle = 0; idle < size && next / size < group.max_rounds; ++next) {
    idle = run_task(group.members[next % size]) ? 0 : idle + 1;
    has_changed |= idle == 0;
  }
  return has_changed;
}

bool PassManager::run_function(const Task& task) {
  const Stopwatch stopwatch;
  PassRun run{graph_, options_, backend_, outputs_decide_};
  task.run(run);
  add_reports(body_reports_, run.body_reports);
  constant_sources_.merge(run.constant_sources);
  if (unfused_.empty()) unfused_ = std::move(run.unfused);  // Later rounds see only the parts of these nodes.
  if (task.pass) {
    PassReport& report = reports_[*task.pass];
    report.milliseconds += stopwatch.milliseconds();
    report.rewrites += run.rewrites;
    // What an earlier run of the same function declined may have been rewritten since.
    if (task.run == catalogue()[*task.pass].run) report.declined.clear();
    std::ranges::move(run.declined, std::back_inserter(report.declined));
    for (const auto& [rule, rewrites] : run.rules) count_rule(report, rule, rewrites);
  }
  if (run.rewrites == 0) return false;
  if (options_.verify_passes)
    guarded([&] { return text("after {}", task.name); }, [&] { ir::verify(graph_); });
  if (options_.dump) options_.dump(std::string(task.name), ir::print(graph_));
  return true;
}

ReportTotal::ReportTotal(std::vector<PassReport> first) : total_(std::move(first)) { note_declined(total_); }

void ReportTotal::note_declined(const std::vector<PassReport>& reports) {
  for (size_t i = 0; i < reports.size(); ++i) {
    for (const auto& [node, reason] : reports[i].declined) declined_.emplace(i, node, reason);
  }
}

void ReportTotal::add(const std::vector<PassReport>& more) {
  total_.resize(std::max(total_.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) {
    total_[i].rewrites += more[i].rewrites;
    total_[i].milliseconds += more[i].milliseconds;
    for (const auto& [rule, rewrites] : more[i].rules) count_rule(total_[i], rule, rewrites);
    for (const DeclinedRewrite& declined : more[i].declined) {
      if (!declined_.contains({i, declined.node, declined.reason})) total_[i].declined.push_back(declined);
    }
  }
  note_declined(more);
}

void add_reports(std::vector<PassReport>& total, const std::vector<PassReport>& more) {
  if (more.empty()) return;
  ReportTotal sum(std::move(total));
  sum.add(more);
  total = std::move(sum).take();
}

}  // namespace graphopt::passes
