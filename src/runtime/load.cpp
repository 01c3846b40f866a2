#include "runtime/load.h"

#include "runtime/cache/entry.h"
#include "support/log.h"
#include "support/stopwatch.h"

namespace graphopt::runtime {
namespace {

struct LoadedModel {
  PreparedModel model;
  std::unique_ptr<cache::Entry> entry;  ///< Null without a cache folder.
};

LoadedModel through_cache(const ModelFile& file, const Program::Setup& setup) {
  if (setup.options.cache_dir.empty()) return {import_and_prepare(file, setup, nullptr)};
  const Stopwatch stopwatch;
  const auto path = file.file() != nullptr ? std::optional(file.file()->path()) : std::nullopt;
  auto entry = std::make_unique<cache::Entry>(setup.options, path, file.digest());
  if (auto stored = entry->read()) {
    stored->summary.import_milliseconds = stopwatch.milliseconds();
    return {*std::move(stored), std::move(entry)};
  }
  std::vector<importer::ExternalData> external;
  PreparedModel model = import_and_prepare(file, setup, &external);
  entry->note_import(file.digest(), std::move(external));
  return {std::move(model), std::move(entry)};
}

std::unique_ptr<Program> load_onnx(const ModelFile& file, Program::Setup setup) {
  auto [model, entry] = through_cache(file, setup);
  return std::make_unique<Program>(std::move(model), std::move(setup), std::move(entry));
}

std::unique_ptr<Program> load_compiled(const ModelFile& file, Program::Setup setup) {
  const std::string misfit = file.compiled()->misfit(setup.options, setup.machine());
  if (misfit.empty()) {
    const Stopwatch stopwatch;
    PreparedModel model = file.compiled()->restore(Workers(setup.options.threads));
    model.summary.import_milliseconds = stopwatch.milliseconds();
    model.summary.cache = "compiled file";
    return std::make_unique<Program>(std::move(model), std::move(setup));
  }
  if (!setup.options.recompile)
    fail(ErrorCode::Unsupported, "{} would have to be recompiled: {}", quote(file.file()->path()), misfit);
  auto [model, entry] = through_cache(file, setup);
  setup.warnings.push_back("the compiled file is recompiled: " + misfit);
  return std::make_unique<Program>(std::move(model), std::move(setup), std::move(entry));
}

}  // namespace

PreparedModel import_and_prepare(const ModelFile& file, const Program::Setup& setup,
                                 std::vector<importer::ExternalData>* external) {
  const Stopwatch stopwatch;
  importer::Model imported = file.import(setup.options, external);
  const double milliseconds = stopwatch.milliseconds();

  PreparedModel model = prepare_model(std::move(imported.graph), setup.options, *setup.backend);
  model.metadata = std::move(imported.metadata);
  const ModelMetadata& stated = model.metadata;
  model.summary.producer =
      stated.producer_name + (stated.producer_version.empty() ? "" : " " + stated.producer_version);
  model.summary.opset = stated.opsets.contains("") ? stated.opsets.at("") : 0;
  model.summary.import_milliseconds = milliseconds;
  return model;
}

std::unique_ptr<Program> load_program(const ModelFile& file, const SessionOptions& options) {
  const Stopwatch stopwatch;
  const auto load = file.compiled() != nullptr ? load_compiled : load_onnx;
  std::unique_ptr<Program> program = load(file, Program::Setup(file.options_for(options)));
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
