#include <fmt/format.h>
#include <graphopt/error.h>
#include <graphopt/explain.h>
#include <graphopt/selection.h>

#include <algorithm>

#include "commands.h"
#include "files.h"
#include "samples.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

constexpr size_t kMostFrames = 16;

/// Those of a larger folder are taken at even distances.
std::vector<NamedTensors> gather_frames(const Model& model, const Arguments& arguments) {
  const std::string& folder = arguments.select.frames;
  if (folder.empty()) return {gather_inputs(model, arguments.inputs, MissingInputs::MakeUp)};
  const Calibration samples = find_samples(folder, model, arguments);
  std::vector<NamedTensors> frames(std::min(samples.names.size(), kMostFrames));
  for (size_t i = 0; i < frames.size(); ++i) {
    const size_t index = i * samples.names.size() / frames.size();
    try {
      frames[i] = samples.load(index, model.inputs());
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("the frame {:?}: {}", samples.names[index], error.what()));
    }
  }
  return frames;
}

std::string as_clock(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

/// A line for each activity, and more while one lasts.
class ProgressLines {
 public:
  void operator()(const SelectionProgress& progress) {
    constexpr double kSecondsBetweenLines = 10;
    if (progress.activity == last_.activity && progress.seconds < last_.seconds + kSecondsBetweenLines)
      return;
    last_ = progress;
    fmt::println(stderr, "[{}, about {} left] {}", as_clock(progress.seconds),
                 as_clock(progress.seconds_left), progress.activity);
  }

 private:
  SelectionProgress last_;
};

/// A change that may be none is not given as a number.
std::string describe_gain(const Effect& effect, const Estimate& gain) {
  if (effect.rounds == 0) return "";
  const std::string value = gain.low > 0 || gain.high < 0 ? describe_share(gain.value, 1) + " " : "";
  return fmt::format("{}({:.1f} to {:.1f})", value, 100 * gain.low, 100 * gain.high);
}

void print_tables(const Selection& selection) {
  Table facts = Table::of_facts();
  facts.add_row({"Model", selection.model});
  facts.add_row(
      {"Backend", fmt::format("{}, {}", selection.options.backend, counted(selection.threads, "thread"))});
  facts.add_row({"Objective", to_string(selection.objective)});
  facts.add_row({"Measured", fmt::format("{} of {} in {}", counted(selection.measurements, "load"),
                                         counted(selection.plans, "plan"), as_clock(selection.seconds))});
  facts.print();

  Table ranking({Table::right("Level"), Table::left("Pass"), Table::left("Verdict"),
                 Table::right("Gain (99% interval)"), Table::right("In inference"),
                 Table::right("In compile time"), Table::right("Alone"), Table::left("Together with"),
                 Table::left("Fault")});
  const auto add_row = [&](const RankedPass& pass) {
    const Effect& effect = pass.effect;
    ranking.add_row({pass.level > 0 ? std::to_string(pass.level) : "", pass.name,
                     std::string(to_string(effect.verdict)), describe_gain(effect, effect.gain),
                     describe_gain(effect, effect.inference_gain), describe_gain(effect, effect.compile_gain),
                     pass.alone.verdict == Verdict::Gain ? describe_share(pass.alone.gain.value, 1) : "",
                     join(pass.together_with, ", "), effect.fault});
  };
  size_t idle = 0;
  for (const RankedPass& pass : selection.ranking) {
    if (pass.effect.verdict == Verdict::Idle && pass.alone.verdict != Verdict::Gain) {
      ++idle;
    } else {
      add_row(pass);
    }
  }
  if (selection.tuning.verdict != Verdict::Unmeasured)
    add_row({.name = "(tuned kernels)", .effect = selection.tuning});
  print_section(ranking);
  fmt::println("\nPasses that leave the plan as it is: {} more.", idle);

  Table levels({Table::right("Passes"), Table::left("With"), Table::right("Inference"),
                Table::right("Compile"), Table::right("Score")});
  for (const Level& level : selection.levels) {
    if (selection.curve_rounds == 0) break;
    levels.add_row(
        {std::to_string(level.passes),
         level.added.size() > 2 ? fmt::format("{} more", level.added.size()) : join(level.added, ", "),
         describe_milliseconds(level.inference_milliseconds.value),
         describe_milliseconds(level.compile_milliseconds.value), fmt::format("{:.2f}", level.score.value)});
  }
  print_section(levels);
  const std::vector<std::string> passes = selection.options.passes.names();
  fmt::println("\n--passes {}", passes.empty() ? "none" : join(passes, ","));
}

/// What goes into the output folder.
struct ResultFiles {
  ResultFiles(const std::string& folder, JobFiles& files) {
    create_folder(folder);
    const auto add = [&](std::string& path, std::string_view name) {
      files.add_output(path = path_in(folder, name));
    };
    add(json, "ranking.json");
    add(csv, "ranking.csv");
    add(curves, "curves.svg");
    add(options, "options.toml");
    add(report, "report.html");
    add(journal, "journal");
  }

  std::string json;
  std::string csv;
  std::string curves;
  std::string options;
  std::string report;
  std::string journal;
};

void write_results(const Selection& selection, const NamedTensors& frame, const ResultFiles& files) {
  save_file(files.json, to_json(selection));
  save_file(files.csv, to_csv(selection));
  save_file(files.curves, to_svg(selection));
  selection.options.save(files.options);

  SessionOptions options = selection.options;
  options.cache_dir.clear();
  const Session session(selection.model, options);
  const InputShapes shapes = shapes_of(frame);
  constexpr int kProfiledRuns = 10;
  save_file(files.report, to_html(trace_passes(selection.model, options, shapes), session.inspect(shapes),
                                  session.profile(frame, kProfiledRuns), &selection));
}

void dump_selected_passes(const Selection& selection, const NamedTensors& frame, ModelOptions options) {
  options.session = selection.options;
  Session(selection.model, session_options(options)).prepare(shapes_of(frame));
}

}  // namespace

ExitStatus select_passes_command(const Arguments& arguments) {
  const std::vector<NamedTensors> frames =
      gather_frames(Model::unoptimized(arguments.model_path, arguments.model), arguments);
  const std::string& folder = arguments.select.output_dir;
  SelectOptions options = arguments.select.options;
  options.session = arguments.model.session;
  options.progress = ProgressLines();
  std::optional<ResultFiles> files;
  if (folder.empty()) {
    options.tune = false;  // The choices would have nowhere to go.
  } else {
    options.journal = files.emplace(folder, *arguments.model.files).journal;
  }

  const Selection selection = select_passes(arguments.model_path, frames, options);
  print_warnings(selection.warnings);
  arguments.format == Format::Json ? fmt::print("{}", to_json(selection)) : print_tables(selection);
  if (files) write_results(selection, frames.front(), *files);
  if (!arguments.model.dump_dir.empty()) dump_selected_passes(selection, frames.front(), arguments.model);
  if (!selection.is_complete) {
    print_error(folder.empty() ? "the time ran out; with --output-dir, a selection can go on later"
                               : "the time ran out; the same command goes on from here");
  }
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
