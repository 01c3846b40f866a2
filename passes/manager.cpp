#include "passes/manager.h"

#include <set>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "ir/dynamic_op.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/exactness/exactness.h"
#include "passes/fuse/fuse.h"
#include "passes/place/place.h"
#include "passes/simplify/simplify.h"
#include "platform/memory.h"

namespace graphopt::passes {
namespace {

// Real models settle in two or three rounds. Stopping early leaves a graph that is right, if not as small.
constexpr size_t kMaxRounds = 32;

void count_rule(PassReport& report, std::string_view rule, size_t rewrites) {
  auto found = std::ranges::find(report.rules, rule, &RuleReport::name);
  if (found == report.rules.end()) found = report.rules.insert(found, {std::string(rule)});
  found->rewrites += rewrites;
}

/// Before a backend sees them: what it prepares for a tensor grows with that tensor.
void check_sizes(const ir::Graph& graph) {
  for (const ir::Node& node : graph.nodes()) {
    for (const ir::Value* output : node.outputs()) {
      if (output->type().is_static())
        guarded([&] { return describe(node); }, [&] { check_memory_limit(output->type().byte_size()); });
    }
  }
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

void PassManager::optimize(bool outputs_decide) {
  if (options_.dump) options_.dump("Import", ir::print(graph_));
  // Simplifying shows more of the weights, and so frees nodes that the first look had to hold exact.
  const auto simplify = [&] {
    run_stage(Stage::Simplify);
    mark_exactness(graph_, outputs_decide);
  };
  mark_exactness(graph_, outputs_decide);
  simplify();
  if (optimize_bodies()) simplify();
  for (const Stage stage : {Stage::Fuse, Stage::Quantize, Stage::Combine, Stage::Precision}) {
    run_stage(stage);
    tidy_after(stage);
  }
  add_reports(reports_, body_reports_);
}

void PassManager::tidy_after(Stage stage) {
  for (size_t i = 0; i < catalogue().size(); ++i) {
    const Pass& pass = catalogue()[i];
    if (pass.stage != stage || pass.details.tidy == nullptr || !reports_[i].enabled) continue;
    auto declined = std::move(reports_[i].declined);
    run_step(pass.name, pass.details.tidy, &reports_[i]);
    reports_[i].declined = std::move(declined);
  }
}

bool PassManager::optimize_bodies() {
  SessionOptions silent = options_;
  silent.dump = nullptr;
  bool has_bodies = false;
  for (ir::Node* node = graph_.first(); node != nullptr; node = graph_.after(*node)) {
    if (const auto* control = dynamic_cast<const ir::ControlOp*>(&node->op())) {
      ir::Bodies bodies = control->bodies();
      for (size_t i = 0; ir::Graph& fitted : control->fit_bodies(node->input_facts())) {
        try {
          PassManager inner(fitted, silent, backend_);
          inner.optimize(node->exactness != ir::Exactness::None);
          add_reports(body_reports_, inner.reports_);
          bodies[i] = std::make_shared<const ir::Graph>(std::move(fitted));
        } catch (const Error& error) {
          // A body that turns out not to fit its inputs may never be run. If it is, the run reports it.
          if (error.code() != ErrorCode::InvalidModel) throw;
        }
        ++i;
      }
      ir::Graph::set_op(*node, control->with_bodies(std::move(bodies)));
      has_bodies = true;
    }
    if (has_bodies) ir::Graph::refine(*node);
  }
  return has_bodies;
}

std::vector<UnfusedNode> PassManager::specialize() {
  run_pass(pass_index("ConstantFolding"));
  run_step("SettleShapes", settle_shapes);
  check_sizes(graph_);
  while (run_step("Unfuse", unfuse_declined)) {
  }
  for (size_t i = 0; i < catalogue().size(); ++i) {
    const Pass& pass = catalogue()[i];
    if (pass.details.finish != nullptr && reports_[i].enabled)
      run_step(pass.name, pass.details.finish, &reports_[i]);
  }
  const size_t copies = pass_index("MemcpyTransformer");
  const bool shares_copies = reports_[copies].enabled;
  shares_copies ? run_pass(copies) : run_step("Place", place_copying_each_step);
  for (size_t i = 0; i < catalogue().size(); ++i) {
    if (catalogue()[i].stage == Stage::Layout || catalogue()[i].stage == Stage::Chain) run_pass(i);
  }
  run_step("ChooseStorage", choose_storage);
  if (shares_copies) run_step("GroupBySide", group_by_side);
  return std::move(unfused_);
}

void PassManager::run_stage(Stage stage) {
  std::vector<size_t> members;
  for (size_t i = 0; i < catalogue().size(); ++i) {
    if (catalogue()[i].stage == stage) members.push_back(i);
  }
  // The fixed point is reached when every pass in turn has found nothing to do.
  for (size_t turn = 0, idle = 0; idle < members.size() && turn < kMaxRounds * members.size(); ++turn) {
    idle = run_pass(members[turn % members.size()]) ? 0 : idle + 1;
  }
}

bool PassManager::run_pass(size_t index) {
  return reports_[index].enabled &&
         run_step(catalogue()[index].name, catalogue()[index].run, &reports_[index]);
}

bool PassManager::run_step(std::string_view name, void (*step)(PassRun&), PassReport* report) {
  const Stopwatch stopwatch;
  PassRun run{graph_, options_, backend_};
  step(run);
  if (unfused_.empty()) unfused_ = std::move(run.unfused);  // Later rounds see only the pieces of these.
  if (report != nullptr) {
    report->milliseconds += stopwatch.milliseconds();
    report->rewrites += run.rewrites;
    report->declined = std::move(run.declined);  // Only the last run speaks of the graph as it is.
    for (const auto& [rule, rewrites] : run.rules) count_rule(*report, rule, rewrites);
  }
  if (run.rewrites == 0) return false;
  if (options_.verify_passes) guarded([&] { return text("after {}", name); }, [&] { ir::verify(graph_); });
  if (options_.dump) options_.dump(std::string(name), ir::print(graph_));
  return true;
}

void add_reports(std::vector<PassReport>& total, const std::vector<PassReport>& more) {
  total.resize(std::max(total.size(), more.size()));
  for (size_t i = 0; i < more.size(); ++i) {
    total[i].rewrites += more[i].rewrites;
    total[i].milliseconds += more[i].milliseconds;
    for (const auto& [rule, rewrites] : more[i].rules) count_rule(total[i], rule, rewrites);
    std::set<std::pair<std::string, std::string>> listed;
    for (const auto& [node, reason] : total[i].declined) listed.emplace(node, reason);
    for (const DeclinedRewrite& declined : more[i].declined) {
      if (!listed.contains({declined.node, declined.reason})) total[i].declined.push_back(declined);
    }
  }
}

}  // namespace graphopt::passes
