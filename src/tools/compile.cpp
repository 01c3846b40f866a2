#include <graphopt/compile.h>
#include <graphopt/output_files.h>

#include <algorithm>
#include <filesystem>
#include <list>

#include "runtime/call_with.h"
#include "runtime/load.h"

namespace graphopt::tools {
namespace {

using runtime::cache::CompiledFile;
using runtime::cache::Snapshot;

/// The last snapshot has the packed weights of all plans.
class LastSnapshot final : public runtime::cache::Store {
 public:
  explicit LastSnapshot(std::optional<Snapshot>& snapshot) : snapshot_(snapshot) {}

  void update(const runtime::PreparedModel& model) override { snapshot_.emplace(model); }
  std::string state() const override { return "off"; }

 private:
  std::optional<Snapshot>& snapshot_;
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

/// Reads again what the importer read. `held` owns it.
CompiledFile::Original original_of(const InputFile& file, const std::filesystem::path& folder,
                                   const std::vector<importer::ExternalData>& external,
                                   std::list<std::string>& held) {
  CompiledFile::Original original{held.emplace_back(file.head(file.size()))};
  for (const auto& [location, offset, size, digest] : external) {
    std::string& bytes = held.emplace_back(size, '\0');
    InputFile(folder / location).read(offset, bytes.data(), size);
    if (digest_of(bytes) != digest)
      fail(ErrorCode::FileError, "{} changed while it was read", quote(location));
    original.data.push_back({location, offset, bytes});
  }
  return original;
}

CompileReport compile_file(const std::string& path, const std::string& output_path,
                           const CompileOptions& asked) {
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

  runtime::Program::Setup setup(options);
  const CompiledFile::Recipe recipe{setup.options, shapes, setup.machine()};
  std::vector<importer::ExternalData> external;
  runtime::PreparedModel model = runtime::import_and_prepare(file, setup, &external);

  std::optional<Snapshot> snapshot;
  const runtime::Program program(std::move(model), std::move(setup),
                                 std::make_unique<LastSnapshot>(snapshot));
  for (const InputShapes& each : shapes) program.prepare(each);

  std::list<std::string> held;
  CompiledFile::write(
      output_path, recipe,
      earlier != nullptr ? earlier->original(Workers(program.threads()))
                         : original_of(*file.file(), importer::data_folder_of(path, options), external, held),
      snapshot.value());
  return {InputFile(output_path).size(), recipe.machine, program.threads(), options.tuned.choices.size(),
          program.warnings()};
}

}  // namespace
}  // namespace graphopt::tools

graphopt::CompileReport graphopt::compile_model(const std::string& path, const std::string& output_path,
                                                const CompileOptions& options) {
  return runtime::call_with(options.session, [&] { return tools::compile_file(path, output_path, options); });
}
