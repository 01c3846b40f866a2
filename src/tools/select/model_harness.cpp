#include "tools/select/model_harness.h"

#include <malloc.h>

#include <algorithm>

#include "artifact/model_file.h"
#include "base/fail.h"
#include "cpu/backend.h"
#include "options/table.h"
#include "passes/pipeline.h"
#include "platform/build_id.h"
#include "tools/common/comparison.h"
#include "tools/common/run_passes.h"
#include "tools/common/toolchain.h"

namespace graphopt::tools {
namespace {

constexpr size_t kCheckedFrames = 4;

InputShapes common_shapes(const std::vector<NamedTensors>& frames) {
  if (frames.empty()) fail(ErrorCode::InvalidArgument, "a selection needs at least one frame of inputs");
  for (size_t i = 1; i < frames.size(); ++i) {
    if (compiler::shapes_of(frames[i]) != compiler::shapes_of(frames[0]))
      fail(ErrorCode::InvalidInput, "frame {} has other shapes than the first; a selection is for one size",
           i + 1);
  }
  return compiler::shapes_of(frames[0]);
}

/// Whether a pass has work left that run_passes() does not show.
bool works_later(const passes::Pass& pass, bool is_specialized) {
  return is_specialized ? pass.stage == passes::Stage::Memory : runs_for_each_plan(pass);
}

std::string describe_memory(const Inspection& inspection) {
  return join(inspection.steps, ",", [](const StepReport& step) { return step.kernel; }) +
         join(inspection.arena, ",", [](const ArenaBlock& block) {
           return text("{}+{}@{}-{}", block.offset, block.bytes, block.first_step, block.last_step);
         });
}

/// Makes the next load as cold as the first in a process, which is the one that users wait for.
void forget_earlier_loads() {
  cpu::forget_generated_code();
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

/// The median time, without the first run, which touches the arena. Of two middle values it takes the lower,
/// since noise only adds time.
double time_runs(const Session& session, const NamedTensors& frame) {
  constexpr size_t kFewestRuns = 2;
  constexpr size_t kMostRuns = 200;
  constexpr double kEnoughMilliseconds = 40;
  std::vector<Tensor> outputs = session.run(frame);
  std::vector<double> times;
  for (const Stopwatch total; times.size() < kFewestRuns ||
                              (times.size() < kMostRuns && total.milliseconds() < kEnoughMilliseconds);) {
    const Stopwatch stopwatch;
    outputs = session.run(frame);
    times.push_back(stopwatch.milliseconds());
  }
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

}  // namespace

ModelHarness::ModelHarness(std::string path, const std::vector<NamedTensors>& frames,
                           const SelectOptions& options, std::string tuning_folder)
    : path_(std::move(path)),
      frames_(frames),
      options_(options),
      tuning_folder_(std::move(tuning_folder)),
      shapes_(common_shapes(frames)),
      setup_(options_for({})),
      imported_(artifact::ModelFile(path_).import(setup_.options, nullptr, artifact::fed_in(shapes_)).graph),
      digester_(imported_),
      tolerance_(tolerance_for(imported_, setup_.options.precision, options.tolerance)) {
  record_expected_outputs();
}

SessionOptions ModelHarness::options_for(const Config& config) const {
  SessionOptions options = options_.session;
  options.passes = PassSet::none();
  for (const std::string& pass : config.passes) options.passes.enable(pass);
  if (config.is_tuned) options.tuned = tuned_;
  options.cache_dir.clear();
  options.dump = nullptr;
  options.tune = options.verify_passes = options.strict = false;
  options.recompile = true;
  return options;
}

void ModelHarness::record_expected_outputs() {
  SessionOptions plain = setup_.options;
  if (plain.precision == Precision::BFloat16) plain.precision = Precision::Float32;  // bfloat16 needs a pass.
  const Session session(path_, plain);
  warnings_ = session.warnings();
  if (artifact::ModelFile(path_).compiled() != nullptr)
    warnings_.emplace_back(
        "the compile times include checking the compiled file; its ONNX gives the usual ones");
  for (const NamedTensors& frame : std::span(frames_).first(std::min(frames_.size(), kCheckedFrames)))
    expected_.push_back(session.run(frame));
  const std::vector<Tensor> again = session.run(frames_[0]);
  for (size_t i = 0; i < again.size(); ++i) {
    if (compare(again[i], expected_[0][i], 0).difference.empty()) continue;
    warnings_.push_back(
        text("the output {} is random, so it is not checked", quote(session.outputs()[i].name)));
    for (std::vector<Tensor>& outputs : expected_) outputs[i] = {};
  }
}

std::string ModelHarness::subject() const {
  Hasher hasher;
  hasher.add(text("{}|{}|{}|{}|{}|{}|{}", build_id(), setup_.machine(), digester_(imported_),
                  options::compile_key(setup_.options), setup_.options.replay, options_.objective,
                  tolerance_));
  for (const NamedTensors& frame : frames_) {
    for (const auto& [name, tensor] : frame) {
      hasher.add(text("|{}{}", name, tensor.shape()));
      if (tensor.is_on_host() && tensor.type() != ElementType::String)
        hasher.add({static_cast<const char*>(tensor.raw_data()), tensor.byte_size()});
    }
  }
  return to_string(hasher.digest());
}

std::string ModelHarness::fault_in(const Session& session) const {
  for (size_t frame = 0; frame < expected_.size(); ++frame) {
    const std::vector<Tensor> outputs = session.run(frames_[frame]);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!expected_[frame][i]) continue;
      const TensorCheck check = compare(outputs[i], expected_[frame][i], tolerance_);
      if (!check.difference.empty())
        return text("the output {} {}", quote(session.outputs()[i].name), check.difference);
    }
  }
  return {};
}

Analysis ModelHarness::analyze(const Config& config) {
  try {
    return analyze_or_fail(config);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::FileError || error.code() == ErrorCode::DeviceError) throw;
    return {.plan = error.what(), .fault = error.what()};
  }
}

// Most passes change nothing, which running the passes alone shows far sooner than a load would.
Analysis ModelHarness::analyze_or_fail(const Config& config) {
  SessionOptions options = options_for(config);
  options.threads = setup_.options.threads;
  PassedGraph passed = run_passes(imported_, options, *setup_.backend, shapes_);
  std::string graph = to_string(digester_(passed.graph));
  if (config.is_tuned) graph += " tuned";
  std::string switches;
  for (const passes::Pass& pass : passes::catalogue()) {
    if (works_later(pass, passed.is_specialized) && options.passes.contains(pass.name)) switches += pass.name;
  }

  auto known = loaded_.find(graph + switches);
  if (known == loaded_.end()) {
    const Session session(path_, options);
    const std::string rest = passed.is_specialized ? describe_memory(session.inspect(shapes_)) : switches;
    const Analysis analysis{.plan = to_string(digest_of(graph + rest)), .fault = fault_in(session)};
    known = loaded_.emplace(graph + switches, analysis).first;
  }
  return {known->second.plan, std::move(passed.active), known->second.fault};
}

Measurement ModelHarness::measure(const Config& config, size_t round, bool runs) {
  const SessionOptions options = options_for(config);
  forget_earlier_loads();
  const Stopwatch stopwatch;
  const Session session(path_, options);
  session.prepare(shapes_);
  const double compile = stopwatch.milliseconds();
  return {compile, runs ? time_runs(session, frames_[round % frames_.size()]) : 0};
}

bool ModelHarness::tune(const Config& config, const std::function<void()>& between) {
  SessionOptions options = options_for(config);
  options.tuned = {};
  options.tune = true;
  options.cache_dir = tuning_folder_;
  // An exception would come out of the compiler as an Error.
  std::exception_ptr interruption;
  options.tune_progress = [&](const TuningProgress& progress) {
    try {
      if (progress.done < progress.total) between();
    } catch (...) {
      interruption = std::current_exception();
      throw;
    }
  };
  try {
    tuned_ = compile(imported_, options)->inspect(shapes_).tuning.choices();
  } catch (...) {
    std::rethrow_exception(interruption ? interruption : std::current_exception());
  }
  return !tuned_.choices.empty();
}

Inspection ModelHarness::inspect(const Config& config) const {
  return Session(path_, options_for(config)).inspect(shapes_);
}

}  // namespace graphopt::tools
