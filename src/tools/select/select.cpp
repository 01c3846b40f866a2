#include <graphopt/output_files.h>
#include <graphopt/selection.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "artifact/model_file.h"
#include "base/fail.h"
#include "platform/cache_folder.h"
#include "runtime/call_with.h"
#include "tools/select/model_harness.h"
#include "tools/select/search.h"

namespace graphopt::tools {
namespace {

namespace fs = std::filesystem;

void check(const SelectOptions& options) {
  const auto& [kind, compile_weight, inference_weight, runs] = options.objective;
  const auto is_amount = [](double value) { return std::isfinite(value) && value >= 0; };
  if (!is_amount(compile_weight) || !is_amount(inference_weight) || compile_weight + inference_weight == 0) {
    fail(ErrorCode::InvalidArgument, "the weights are {} and {}; none may be below 0, and one must be above",
         compile_weight, inference_weight);
  }
  if (!is_amount(runs)) fail(ErrorCode::InvalidArgument, "the expected runs cannot be {}", runs);
  if (options.seconds && !is_amount(*options.seconds))
    fail(ErrorCode::InvalidArgument, "the time budget cannot be {} seconds", *options.seconds);
}

void add_pass_reports(std::vector<RankedPass>& ranking, const ModelHarness& harness) {
  Config all;
  for (const RankedPass& pass : ranking) {
    if (pass.effect.verdict != Verdict::Wrong) all.passes.insert(pass.name);
  }
  std::vector<PassReport> reports;
  try {
    reports = harness.inspect(all).passes;
  } catch (const Error&) {
    return;  // They may fail together. The counts are not worth the selection.
  }
  for (RankedPass& pass : ranking) {
    const PassReport& report = *std::ranges::find(reports, pass.name, &PassReport::name);
    pass.rewrites = report.rewrites;
    pass.milliseconds = report.milliseconds;
  }
}

Selection select(const std::string& path, const std::vector<NamedTensors>& frames,
                 const SelectOptions& options) {
  check(options);
  const bool has_checkpoint = !options.journal.empty();
  if (has_checkpoint) {
    JobFiles files;
    files.add_model(path, options.session);
    files.add_output(options.journal);
  }
  const std::string own_folder = has_checkpoint ? options.journal + ".tuning" : "";
  const std::string& cache_dir = options.session.cache_dir;
  ModelHarness harness(path, frames, options, cache_dir.empty() ? own_folder : cache_dir);
  Checkpoint checkpoint = has_checkpoint ? Checkpoint(options.journal, harness.subject()) : Checkpoint();
  auto [selection, best] = search_passes(harness, checkpoint, options.session.passes.names(), options);

  selection.model = path;
  selection.machine = harness.setup().machine();
  selection.threads = harness.setup().options.threads;
  const SessionOptions measured = harness.options_for(best);
  selection.options = options.session;
  selection.options.passes = measured.passes;
  selection.options.tuned = measured.tuned;
  add_pass_reports(selection.ranking, harness);
  selection.warnings = harness.warnings();
  if (checkpoint.was_replaced())
    selection.warnings.emplace_back(
        "the journal was for another model, other options or another machine, and was begun anew");

  if (std::error_code ignored; has_checkpoint && selection.is_complete) {
    fs::remove(fs::canonical(options.journal, ignored), ignored);
    if (cache_dir.empty()) remove_cache_folder(own_folder);
  }
  return std::move(selection);
}

}  // namespace
}  // namespace graphopt::tools

graphopt::Selection graphopt::select_passes(const std::string& path, const std::vector<NamedTensors>& frames,
                                            const SelectOptions& options) {
  return runtime::call_with(options.session, [&] {
    SelectOptions merged = options;
    merged.session = artifact::ModelFile(path).options_for(options.session);
    return tools::select(path, frames, merged);
  });
}
