#include "runtime/load.h"

#include "base/stopwatch.h"
#include "options/warnings.h"
#include "platform/log.h"
#include "runtime/cache/entry.h"

namespace graphopt::runtime {
namespace {

using External = std::vector<importer::ExternalData>;

std::unique_ptr<cache::Entry> entry_for(const ModelFile& file, const SessionOptions& options) {
  const auto path = file.file() != nullptr ? std::optional(file.file()->path()) : std::nullopt;
  return std::make_unique<cache::Entry>(options, path, file.digest());
}

std::unique_ptr<Program> load_and_store(const ModelFile& file, Setup setup,
                                        std::unique_ptr<cache::Entry> entry, External& external) {
  external.clear();
  compiler::PreparedModel model = import_and_prepare(file, setup, &external);
  if (entry) entry->note_import(file.digest(), external);
  return std::make_unique<Program>(std::move(model), std::move(setup), std::move(entry));
}

std::unique_ptr<Program> load_through_cache(const ModelFile& file, Setup setup, External& external) {
  if (setup.options.cache_dir.empty()) return load_and_store(file, std::move(setup), nullptr, external);
  const Stopwatch stopwatch;
  std::unique_ptr<cache::Entry> entry = entry_for(file, setup.options);
  std::optional<compiler::PreparedModel> stored = entry->read(setup.options);
  if (!stored) return load_and_store(file, std::move(setup), std::move(entry), external);

  stored->summary.import_milliseconds = stopwatch.milliseconds();
  external = entry->external();
  const SessionOptions options = setup.options;
  std::vector<std::string> warnings = setup.warnings;
  try {
    return std::make_unique<Program>(*std::move(stored), std::move(setup), std::move(entry));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::FileError) throw;
  }
  // The plan went back to the entry for a weight, and it had been overwritten.
  Setup again(options);
  again.warnings = std::move(warnings);
  return load_and_store(file, std::move(again), entry_for(file, options), external);
}

/// The importer checks these for ONNX.
void check_limits(const Inspection& imported, const Limits& limits) {
  size_t nodes = 0;
  for (const auto& [op, count] : imported.ops_before) nodes += count;
  if (nodes > limits.max_nodes)
    fail(ErrorCode::Unsupported, "it has {} nodes, but limits.max_nodes is {}", nodes, limits.max_nodes);
  guarded([] { return "its weights are too large"; }, [&] { check_memory_limit(imported.weight_bytes); });
}

std::unique_ptr<Program> load_compiled(const ModelFile& file, Setup setup, External& external) {
  const std::string& path = file.file()->path();
  if (!setup.options.data_folder.empty() && file.compiled()->has_external_data())
    setup.warnings.emplace_back("data_folder has no effect: the compiled file holds its external data");
  const std::string misfit = file.compiled()->misfit(setup.options, setup.machine());
  if (misfit.empty()) {
    const Stopwatch stopwatch;
    compiler::PreparedModel model = file.compiled()->restore(setup.options);
    guarded([&] { return "cannot load " + quote(path); },
            [&] { check_limits(model.summary, setup.options.limits); });
    model.summary.import_milliseconds = stopwatch.milliseconds();
    model.summary.cache = "compiled file";
    return std::make_unique<Program>(std::move(model), std::move(setup));
  }
  if (!setup.options.recompile)
    fail(ErrorCode::Unsupported, "{} would have to be recompiled: {}", quote(path), misfit);
  setup.warnings.push_back("the compiled file is recompiled: " + misfit);
  return load_through_cache(file, std::move(setup), external);
}

/// The caller may never have named what a compiled file's backend refuses.
Setup setup_for(const ModelFile& file, const SessionOptions& asked) {
  const SessionOptions options = file.options_for(asked);
  try {
    return Setup(options);
  } catch (const Error&) {
    if (options.backend == asked.backend && options.precision == asked.precision) throw;
    const SessionOptions& stored = file.compiled()->recipe().options;
    rethrow_as_error(
        text("{} is compiled with backend = {} and precision = {}, which hold unless they are set",
             quote(file.file()->path()), stored.backend, stored.precision));
  }
}

}  // namespace

std::vector<std::string> warnings_of_unused(const SessionOptions& asked, const Setup& setup) {
  return options::warnings_of_unused(asked, setup.options, setup.backend->device_api().device(),
                                     setup.backend->timings() != nullptr);
}

compiler::PreparedModel import_and_prepare(const ModelFile& file, const Setup& setup, External* external,
                                           const importer::IsFed& is_fed) {
  const Stopwatch stopwatch;
  importer::Model imported = file.import(setup.options, external, is_fed);
  const double milliseconds = stopwatch.milliseconds();

  compiler::PreparedModel model =
      compiler::prepare_model(std::move(imported.graph), setup.options, *setup.backend);
  model.metadata = std::move(imported.metadata);
  for (const auto& [name, type] : imported.overridable)
    model.overridable.push_back(compiler::info_of(name, type));
  const ModelMetadata& stated = model.metadata;
  model.summary.producer =
      stated.producer_name + (stated.producer_version.empty() ? "" : " " + stated.producer_version);
  model.summary.opset = stated.opsets.contains("") ? stated.opsets.at("") : 0;
  model.summary.import_milliseconds = milliseconds;
  return model;
}

std::unique_ptr<Program> load_program(const ModelFile& file, const SessionOptions& options,
                                      External* external) {
  const Stopwatch stopwatch;
  Setup setup = setup_for(file, options);
  setup.warnings = warnings_of_unused(options, setup);
  External unwanted;
  const auto load = file.compiled() != nullptr ? load_compiled : load_through_cache;
  std::unique_ptr<Program> program = load(file, std::move(setup), external != nullptr ? *external : unwanted);
  // Other frames or dimensions than the file's may not go with its shapes.
  if (file.compiled() != nullptr && options.frames.empty() && options.free_dimensions.empty()) {
    for (const InputShapes& shapes : file.compiled()->recipe().shapes) program->prepare(shapes);
  }
  log_message(LogLevel::Info, [&] {
    return text("loaded {} in {:.1f} ms, with backend = {} and threads = {}",
                file.file() != nullptr ? quote(file.file()->path()) : "a model from memory",
                stopwatch.milliseconds(), program->options().backend, program->threads());
  });
  return program;
}

}  // namespace graphopt::runtime
