#include <graphopt/compile.h>
#include <graphopt/output_files.h>

#include <algorithm>

#include "options/warnings.h"
#include "runtime/call_with.h"
#include "runtime/load.h"

namespace graphopt::tools {
namespace {

using runtime::cache::CompiledFile;
using runtime::cache::Plans;
using runtime::cache::Snapshot;

/// Keeps what a session's store is given.
class Keeper final : public runtime::cache::Store {
 public:
  void save(const compiler::PreparedModel& model, Plans plans) override {
    model_ = &model;
    if (plans == Plans::One) snapshot_.emplace(model, plans);
  }

  std::string state() const override { return "off"; }

  /// With the packed weights of all plans so far.
  const Snapshot& snapshot() { return snapshot_ ? *snapshot_ : snapshot_.emplace(*model_, Plans::Many); }

 private:
  const compiler::PreparedModel* model_ = nullptr;
  std::optional<Snapshot> snapshot_;
};

TunedKernels tune(const runtime::ModelFile& file, const SessionOptions& options,
                  std::vector<InputShapes> shapes) {
  const auto program = runtime::load_program(file, options);
  if (shapes.empty()) shapes.emplace_back();
  TuningReport all;
  for (const InputShapes& each : shapes) {
    program->prepare(each);
    const TuningReport report = program->inspect(each).tuning;
    all.processor = report.processor;
    all.threads = report.threads;
    std::ranges::copy(report.problems, std::back_inserter(all.problems));
  }
  return all.choices();
}

CompileReport compile_file(const std::string& path, const std::string& output_path,
                           const CompileOptions& asked) {
  if (!asked.session.initializers.empty())
    fail(ErrorCode::Unsupported,
         "a compiled file holds the model's own initializers; optimize_model() replaces them");
  JobFiles files;
  files.add_model(path, asked.session);
  files.add_output(output_path);

  const runtime::ModelFile file(path);
  const CompiledFile* earlier = file.compiled();
  const std::vector<InputShapes>& shapes =
      asked.shapes.empty() && earlier != nullptr ? earlier->recipe().shapes : asked.shapes;
  SessionOptions options = file.options_for(asked.session);
  options.max_cached_plans = std::max(options.max_cached_plans, shapes.size());
  options.recompile = true;
  if (options.tune) options.tuned = tune(file, options, shapes);
  options.tune = false;
  options.cache_dir.clear();

  runtime::Setup setup(options);
  setup.warnings = runtime::warnings_of_unused(asked.session, setup);
  std::ranges::copy(options::warnings_of_unstored(options), std::back_inserter(setup.warnings));
  const CompiledFile::Recipe recipe{setup.options, shapes, setup.machine()};
  std::vector<importer::ExternalData> external;
  compiler::PreparedModel model = runtime::import_and_prepare(file, setup, &external);

  auto store = std::make_unique<Keeper>();
  Keeper& keeper = *store;
  const runtime::Program program(std::move(model), std::move(setup), std::move(store));
  for (const InputShapes& each : shapes) program.prepare(each);

  const uint64_t bytes = CompiledFile::write(
      output_path, recipe, file.copy(options, external, Spool::Place::Memory), keeper.snapshot());
  return {bytes, recipe.machine, program.threads(), options.tuned.choices.size(), program.warnings()};
}

}  // namespace
}  // namespace graphopt::tools

graphopt::CompileReport graphopt::compile_model(const std::string& path, const std::string& output_path,
                                                const CompileOptions& options) {
  return runtime::call_with(options.session, [&] { return tools::compile_file(path, output_path, options); });
}
