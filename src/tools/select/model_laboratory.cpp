#include "tools/select/model_laboratory.h"

#include <malloc.h>

#include <algorithm>

#include "base/fail.h"
#include "cpu/backend.h"
#include "options/table.h"
#include "passes/pass.h"
#include "platform/build_id.h"
#include "runtime/model_file.h"
#include "tools/comparison.h"
#include "tools/passes_alone.h"
#include "tools/trial.h"

namespace graphopt::tools {
namespace {

constexpr size_t kCheckedFrames = 4;

InputShapes common_shapes(const std::vector<NamedTensors>& frames) {
  if (frames.empty()) fail(ErrorCode::InvalidArgument, "a selection needs at least one frame of inputs");
  for (size_t i = 1; i < frames.size(); ++i) {
    if (runtime::shapes_of(frames[i]) != runtime::shapes_of(frames[0]))
      fail(ErrorCode::InvalidInput, "frame {} has other shapes than the first; a selection is for one size",
           i + 1);
  }
  return runtime::shapes_of(frames[0]);
}

/// Whether a pass has work left that run_passes() does not show.
bool works_later(const passes::Pass& pass, bool is_specialized) {
  if (is_specialized) return pass.stage == passes::Stage::Memory;
  return pass.stage >= passes::Stage::Place || pass.details.finish != nullptr ||
         pass.name == "ConstantFolding";
}

std::string describe_memory(const Inspection& inspection) {
  return join(inspection.steps, ",", [](const StepReport& step) { return step.kernel; }) +
         join(inspection.arena, ",", [](const ArenaBlock& block) {
           return text("{}+{}@{}-{}", block.offset, block.bytes, block.first_step, block.last_step);
         });
}

/// The first load in a process is the one that users wait for.
void forget_earlier_loads() {
  cpu::forget_generated_code();
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

/// The first run touches the arena, and does not count. Of an even number, the lower median does: noise only
/// adds.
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

ModelLaboratory::ModelLaboratory(std::string path, const std::vector<NamedTensors>& frames,
                                 const SelectOptions& options, std::string tuning_folder)
    : path_(std::move(path)),
      frames_(frames),
      options_(options),
      tuning_folder_(std::move(tuning_folder)),
      shapes_(common_shapes(frames)),
      setup_(options_for({})),
      imported_(runtime::ModelFile(path_).import(setup_.options, nullptr, runtime::fed_in(shapes_)).graph),
      digester_(imported_),
      tolerance_(tolerance_for(imported_, setup_.options.precision, options.tolerance)) {
  record_expected_outputs();
}

SessionOptions ModelLaboratory::options_for(const Setting& setting) const {
  SessionOptions options = options_.session;
  options.passes = PassSet::none();
  for (const std::string& pass : setting.passes) options.passes.enable(pass);
  if (setting.is_tuned) options.tuned = tuned_;
  options.cache_dir.clear();
  options.dump = nullptr;
  options.tune = options.verify_passes = options.strict = false;
  options.recompile = true;
  return options;
}

void ModelLaboratory::record_expected_outputs() {
  SessionOptions plain = setup_.options;
  if (plain.precision == Precision::BFloat16) plain.precision = Precision::Float32;  // It takes a pass.
  const Session session(path_, plain);
  warnings_ = session.warnings();
  if (runtime::ModelFile(path_).compiled() != nullptr)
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

std::string ModelLaboratory::subject() const {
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

std::string ModelLaboratory::fault_in(const Session& session) const {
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

Examination ModelLaboratory::examine(const Setting& setting) {
  try {
    return examine_or_fail(setting);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::FileError || error.code() == ErrorCode::DeviceError) throw;
    return {.plan = error.what(), .fault = error.what()};
  }
}

// Most passes find nothing to do, and that shows without a load.
Examination ModelLaboratory::examine_or_fail(const Setting& setting) {
  SessionOptions options = options_for(setting);
  options.threads = setup_.options.threads;
  PassedGraph passed = run_passes(imported_, options, *setup_.backend, shapes_);
  std::string graph = to_string(digester_(passed.graph));
  if (setting.is_tuned) graph += " tuned";
  std::string switches;
  for (const passes::Pass& pass : passes::catalogue()) {
    if (works_later(pass, passed.is_specialized) && options.passes.contains(pass.name)) switches += pass.name;
  }

  auto known = loaded_.find(graph + switches);
  if (known == loaded_.end()) {
    const Session session(path_, options);
    const std::string rest = passed.is_specialized ? describe_memory(session.inspect(shapes_)) : switches;
    const Examination examination{.plan = to_string(digest_of(graph + rest)), .fault = fault_in(session)};
    known = loaded_.emplace(graph + switches, examination).first;
  }
  return {known->second.plan, std::move(passed.active), known->second.fault};
}

Measurement ModelLaboratory::measure(const Setting& setting, size_t round, bool runs) {
  const SessionOptions options = options_for(setting);
  forget_earlier_loads();
  const Stopwatch stopwatch;
  const Session session(path_, options);
  session.prepare(shapes_);
  const double compile = stopwatch.milliseconds();
  return {compile, runs ? time_runs(session, frames_[round % frames_.size()]) : 0};
}

bool ModelLaboratory::tune(const Setting& setting, const std::function<void()>& between) {
  SessionOptions options = options_for(setting);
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

Inspection ModelLaboratory::inspect(const Setting& setting) const {
  return Session(path_, options_for(setting)).inspect(shapes_);
}

}  // namespace graphopt::tools
