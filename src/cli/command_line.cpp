#include "command_line.h"

#include <graphopt/option_table.h>
#include <graphopt/version.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "named_files.h"
#include "option_values.h"
#include "text.h"

namespace graphopt::cli {
namespace {

using Text = const std::string&;

/// Declares the options under one heading of a command's help. CLI11 applies them in the order of their
/// declaration, whatever their order on the command line: --disable comes after --passes.
class OptionGroup {
 public:
  OptionGroup(CLI::App& command, std::string heading) : command_(&command), heading_(std::move(heading)) {}

  /// The same group, whose options also put their name into `used`.
  OptionGroup noting(std::string& used) const {
    OptionGroup group = *this;
    group.used_ = &used;
    return group;
  }

  CLI::Option* flag(Text names, Text help, const std::function<void()>& apply) {
    return add(command_->add_flag_callback(names, apply, help));
  }

  /// An option that may be given once.
  CLI::Option* value(Text names, Text placeholder, Text help, const std::function<void(Text)>& apply) {
    const auto apply_all = [name = names.substr(names.rfind(',') + 1), apply](const CLI::results_t& values) {
      try {
        for (Text text : values) apply(text);
      } catch (const UsageError& error) {
        throw UsageError(name + ": " + error.what());
      }
      return true;
    };
    return add(command_->add_option(names, CLI::callback_t(apply_all), help)->type_name(placeholder));
  }

  /// An option that may be repeated.
  CLI::Option* values(Text names, Text placeholder, Text help, const std::function<void(Text)>& apply) {
    return value(names, placeholder, help, apply)->take_all();
  }

 private:
  CLI::Option* add(CLI::Option* option) const {
    if (used_ != nullptr)
      option->each([used = used_, option](Text /*value*/) { *used = option->get_name(); });
    return option->group(heading_);
  }

  CLI::App* command_;
  std::string heading_;
  std::string* used_ = nullptr;
};

/// " (default 16)", unless the default is empty.
std::string describe_default(const OptionValue& value) {
  const auto* number = std::get_if<int64_t>(&value.data);
  const auto* name = std::get_if<std::string>(&value.data);
  const std::string text = number != nullptr ? std::to_string(*number) : name != nullptr ? *name : "";
  return text.empty() || text == "default" ? "" : " (default " + text + ")";
}

void add_session_option(OptionGroup& group, const OptionInfo& info, SessionOptions& session) {
  const OptionValue usual = get_option({}, info.name);
  if (info.placeholder.empty()) {
    const bool is_on = !std::get<bool>(usual.data);
    std::string help = info.description;
    if (!is_on) help.replace(0, 1, std::string("Do not ") + static_cast<char>(std::tolower(help[0])));
    group.flag(info.flag, help, [&session, name = info.name, is_on] { set_option(session, name, {is_on}); });
    return;
  }
  CLI::Option* option =
      group.value(info.flag, info.placeholder, info.description + describe_default(usual),
                  [&session, name = info.name](Text text) { parse_into(session, name, text); });
  if (info.is_repeatable) option->take_all();
}

void add_model_options(CLI::App& command, ModelOptions& model) {
  OptionGroup group(command, "Compiler options");
  group.value("--options", "FILE", "Start from this options file; the flags overrule it",
              [&](Text text) { model.session.load(model.options_file = text); });
  static const std::vector<OptionInfo> options = available_options();
  for (const OptionInfo& info : options) {
    if (!info.flag.empty()) add_session_option(group, info, model.session);
  }
  group.values("--shape", "[NAME=]1x3x640x640", "The shape of an input with free dimensions", [&](Text text) {
    auto [name, shape] = parse_named_shape(text);
    model.shapes[name] = std::move(shape);
  });
  group.value("--dump-dir", "DIR", "Write the graph here after each pass that changes it",
              [&](Text text) { model.dump_dir = text; });
}

/// Where a flag caused it, this is wrong usage. Otherwise the session refuses it.
void check_algorithms(const CLI::App& command, const SessionOptions& session) {
  const CLI::Option* flag = command.get_option_no_throw("--forbid-algorithm");
  if (flag != nullptr && flag->count() > 0 &&
      std::ranges::count(session.forbidden_algorithms, session.forced_algorithm) > 0)
    throw UsageError("--forbid-algorithm: " + session.forced_algorithm + " is both forced and forbidden");
}

void add_image_options(OptionGroup& group, ImageOptions& image) {
  group.flag("--imagenet", "Start from ImageNet's crop, mean and scale",
             [&] { image = ImageOptions::imagenet(); });
  group.value("--image-size", "HxW", "An image's size where the model leaves it free",
              [&](Text text) { std::tie(image.height, image.width) = parse_image_size(text); });
  group.value("--resize", "MODE", "How an image is fitted: stretch (default), letterbox or crop",
              [&](Text text) { image.resize = parse_resize_mode(text); });
  group.value("--crop-fraction", "F", "The part of the short side that crop keeps (default 1)",
              [&](Text text) { image.crop_fraction = parse_fraction(text); });
  CLI::Option* antialias = group.flag("--antialias", "Smooth when shrinking (default, except for letterbox)",
                                      [&] { image.antialias = true; });
  group.flag("--no-antialias", "Do not smooth", [&] { image.antialias = false; })->excludes(antialias);
  group.value("--mean", "M[,M,M]", "Subtracted from pixels of 0 to 255 (default 0)",
              [&](Text text) { image.mean = parse_channel_values(text); });
  group.value("--scale", "S[,S,S]", "Multiplies them after that (default 1/255)",
              [&](Text text) { image.scale = parse_channel_values(text); });
  group.flag("--bgr", "Put blue first", [&] { image.bgr = true; });
}

void add_frame_options(OptionGroup& group, InputOptions& inputs) {
  group.values("--frame", "[NAME=]PIXELS:HxW[:PITCH]", "Makes an input take rgb, bgr, grey or nv12 frames",
               [&](Text text) { inputs.frames.push_back(parse_frame(text)); });
  OptionGroup images = group.noting(inputs.image_flag);
  add_image_options(images, inputs.image);
}

void add_input_options(CLI::App& command, InputOptions& inputs) {
  OptionGroup group(command, "Input options");
  group
      .values("-i,--input", "[NAME=]FILE", "A .npy, .npz, .pb or image file; in the model's order if unnamed",
              [&](Text text) { inputs.files.push_back(text); })
      ->expected(1, -1)
      ->allow_extra_args();
  add_frame_options(group, inputs);
}

void add_model(CLI::App& command, Arguments& arguments) {
  command.add_option("MODEL", arguments.model_path, "An .onnx file, or a compiled one")
      ->type_name("")
      ->required();
  add_model_options(command, arguments.model);
}

void add_seed(OptionGroup& group, InputOptions& inputs) {
  group.value("--seed", "N", "For the inputs that --input does not give (default 0)",
              [&](Text text) { inputs.seed = parse_count(text, 0); });
}

void declare_run(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  group.value("-o,--output-dir", "DIR", "Write output_0.npy, output_1.npy, ... here",
              [&](Text text) { arguments.run.output_dir = text; });
  group.value("--output-format", "npy|pb", "The format of those files (default npy)", [&](Text text) {
    arguments.run.output_format = parse_output_format(text);
    if (arguments.run.output_dir.empty()) throw UsageError("it needs --output-dir");
  });
  add_input_options(command, arguments.inputs);
  add_model(command, arguments);
}

void declare_test(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  command.add_option("DIR", arguments.test.folders, "Folders that hold model.onnx and test_data_set_N/")
      ->type_name("")
      ->required();
  group.value("--rtol", "X", "Relative tolerance (default: data.json's, or 1e-3)",
              [&](Text text) { arguments.test.rtol = parse_amount(text); });
  group.value("--atol", "X", "Absolute tolerance (default: data.json's, or 1e-7)",
              [&](Text text) { arguments.test.atol = parse_amount(text); });
  add_model_options(command, arguments.model);
}

void declare_inspect(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  group.flag("--graph", "Print the optimized graph too", [&] { arguments.inspect.graph = true; });
  group.flag("--all", "List the passes that found nothing to do too",
             [&] { arguments.inspect.all_passes = true; });
  group.value("--draw", "FILE", "Write the optimized graph here, for Graphviz",
              [&](Text text) { arguments.inspect.graph_file = text; });
  group.value("--draw-imported", "FILE", "The same for the graph before the passes",
              [&](Text text) { arguments.inspect.imported_file = text; });
  group.value("--draw-launches", "FILE", "Write a GPU's kernels and buffers here, for Graphviz",
              [&](Text text) { arguments.inspect.launches_file = text; });
  add_model(command, arguments);
}

void declare_bench(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  CLI::Option* seconds = group.value("--seconds", "S", "Time runs for this long (default 2)",
                                     [&](Text text) { arguments.bench.seconds = parse_amount(text); });
  group
      .value("--runs", "N", "Time exactly this many runs",
             [&](Text text) { arguments.bench.runs = parse_count(text, 1); })
      ->excludes(seconds);
  group.value("--warmup", "N", "Untimed runs after the first (default 3)",
              [&](Text text) { arguments.bench.warmup = parse_count(text, 0); });
  add_seed(group, arguments.inputs);
  add_input_options(command, arguments.inputs);
  add_model(command, arguments);
}

void declare_profile(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  group.value("--runs", "N", "The number of timed runs (default 20)",
              [&](Text text) { arguments.profile.runs = parse_count(text, 1); });
  group.flag("--all", "List every step in its order, not only the slowest",
             [&] { arguments.profile.all_steps = true; });
  group.value("--report", "FILE", "Write an HTML report here",
              [&](Text text) { arguments.profile.report_file = text; });
  group.value("--trace", "FILE", "Write a Chrome trace here",
              [&](Text text) { arguments.profile.trace_file = text; });
  add_seed(group, arguments.inputs);
  add_input_options(command, arguments.inputs);
  add_model(command, arguments);
}

void declare_tune(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  group.value("-o,--output", "FILE", "Put the winners into this options file, and start from what it says",
              [&](Text text) { start_from_output(text, arguments); });
  add_model(command, arguments);
}

void declare_compile(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  group
      .value("-o,--output", "FILE", "The compiled file", [&](Text text) { arguments.compile.output = text; })
      ->required();
  OptionGroup frames(command, "Frame options");
  add_frame_options(frames, arguments.inputs);
  add_model(command, arguments);
}

void declare_select_passes(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  SelectOptions& options = arguments.select.options;
  group.value("-o,--output-dir", "DIR", "For the ranking, the options file and the report; lets it resume",
              [&](Text text) { arguments.select.output_dir = text; });
  group.value("--objective", "NAME", "What to lower: inference (default), compile, composite or total",
              [&](Text text) { options.objective.kind = parse_objective(text); });
  const auto add_amount = [&](Text name, Text help, Text objective, double& amount) {
    group.value(name, "X", help, [&, objective](Text text) {
      if (options.objective.kind != parse_objective(objective))
        throw UsageError("it needs --objective " + objective);
      amount = parse_amount(text);
    });
  };
  add_amount("--compile-weight", "Its exponent in the composite (default 1)", "composite",
             options.objective.compile_weight);
  add_amount("--inference-weight", "Likewise", "composite", options.objective.inference_weight);
  add_amount("--expected-runs", "The runs after each load, for total (default 1)", "total",
             options.objective.runs);
  group.value("--seconds", "S", "The time budget", [&](Text text) { options.seconds = parse_amount(text); });
  group.flag("--no-tune", "Leave the kernels to the cost model", [&] { options.tune = false; });
  group.value("--tolerance", "X", "The relative L2 error allowed (default: as for verify)",
              [&](Text text) { options.tolerance = parse_amount(text); });
  CLI::Option* frames = group.value("--frames", "DIR", "A folder of inputs: images, .npy or .npz files",
                                    [&](Text text) { arguments.select.frames = text; });
  add_seed(group, arguments.inputs);
  add_input_options(command, arguments.inputs);
  frames->excludes("--input");
  add_model(command, arguments);
  command.remove_option(command.get_option("--tune"));  // It tunes unless --no-tune is given.
}

void declare_optimize(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  OptimizeArguments& optimize = arguments.optimize;
  group.value("-o,--output", "FILE", "The model to write", [&](Text text) { optimize.output = text; })
      ->required();
  group.value("--opset", "N", "Write at least this opset (default: the model's, from 13 on)",
              [&](Text text) { optimize.opset = parse_count(text, 1); });
  group.flag("--external-data", "Put the weights into a second file, also below 2 GB",
             [&] { optimize.external_data = true; });
  group.flag("--fold-defaults", "Make constants of the inputs that have a default",
             [&] { optimize.fold_defaults = true; });
  add_model(command, arguments);
  // An ONNX file has no kernels and no plans.
  for (const char* flag : {"--tune", "--retune", "--max-cached-plans"})
    command.remove_option(command.get_option(flag));
}

void declare_quantize(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  QuantizeOptions& options = arguments.quantize.options;
  OptionGroup calibrated = group.noting(arguments.quantize.calibration_flag);
  calibrated.value("--calibration", "DIR", "A folder of typical inputs: images, .npy or .npz files",
                   [&](Text text) { arguments.quantize.folder = text; });
  calibrated.value("--ranges", "NAME", "minmax (default), percentile or entropy",
                   [&](Text text) { options.ranges = parse_ranges(text); });
  calibrated.value("--percentile", "P", "For percentile ranges (default 99.999)", [&](Text text) {
    if (options.ranges != Ranges::Percentile) throw UsageError("it needs --ranges percentile");
    options.percentile = parse_amount(text);
  });
  calibrated.flag("--per-tensor", "One scale for all of a layer's weights",
                  [&] { options.per_channel = false; });
  calibrated.value("--max-layer-error", "X",
                   "A layer with a larger relative error stays in float (default 0.1)",
                   [&](Text text) { options.max_layer_error = parse_amount(text); });
  group.value("--weight-bits", "N",
              "Round only the weights of matrix products, to 4 or 8 bits, with no calibration",
              [&](Text text) { arguments.quantize.weight_bits = parse_count(text, 1); });
  group.value("--block-size", "N", "How many such weights share a scale (default 32)", [&](Text text) {
    if (!arguments.quantize.weight_bits) throw UsageError("it needs --weight-bits");
    arguments.quantize.block_size = parse_count(text, 1);
  });
  group.values("--keep-in-float", "NODE", "Leave this node as it is",
               [&](Text text) { options.keep_in_float.push_back(text); });
  OptionGroup images = OptionGroup(command, "Image options").noting(arguments.quantize.calibration_flag);
  add_image_options(images, arguments.inputs.image);
  declare_optimize(command, group, arguments);
}

void declare_verify(CLI::App& command, OptionGroup& group, Arguments& arguments) {
  group.value("--baseline", "NAME", "The backend for the expected values (default reference; cpu is quicker)",
              [&](Text text) { arguments.verify.baseline = parse_backend(text); });
  group.value("--tolerance", "X", "The relative L2 error allowed (default 1e-3 in float32)",
              [&](Text text) { arguments.verify.tolerance = parse_amount(text); });
  add_seed(group, arguments.inputs);
  add_input_options(command, arguments.inputs);
  add_model(command, arguments);
}

struct Command {
  const char* name;
  const char* summary;
  void (*declare_options)(CLI::App&, OptionGroup&, Arguments&);
  ExitStatus (*execute)(const Arguments&);
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", "Run a model on tensors or images", declare_run, run_command},
    {"test", "Run folders in ONNX's test layout", declare_test, test_command},
    {"inspect", "Show what a model is and what each pass did", declare_inspect, inspect_command},
    {"passes", "List the passes", nullptr, passes_command},
    {"bench", "Measure load time, latency and peak memory", declare_bench, bench_command},
    {"profile", "Measure the time of each step", declare_profile, profile_command},
    {"tune", "Time the algorithms for each convolution, and keep the winners", declare_tune, tune_command},
    {"select-passes", "Find the passes that are worth their compile time", declare_select_passes,
     select_passes_command},
    {"optimize", "Write the result of the portable passes as standard ONNX", declare_optimize,
     optimize_command},
    {"quantize", "Write a model in 8 bits, or only its weights in 4 or 8, as standard ONNX", declare_quantize,
     quantize_command},
    {"compile", "Write one file with the graph, the kernel choices and the packed weights", declare_compile,
     compile_command},
    {"verify", "Compare with an unoptimized run, and find the pass or kernel that differs", declare_verify,
     verify_command},
});

}  // namespace

ExitStatus execute(int argc, const char* const* argv) {
  CLI::App app("A graph-optimizing inference compiler for ONNX models", "graphopt");
  app.set_version_flag("--version", "graphopt " + std::string(version()), "Print the release and exit");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(36);

  Arguments arguments;
  std::string names;
  for (const Command& command : kCommands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary)->group("Commands");
    OptionGroup group(parser, parser.get_help_ptr()->get_group());
    group.flag("--json", "Print JSON instead of tables", [&] { arguments.format = Format::Json; });
    if (command.declare_options != nullptr) command.declare_options(parser, group, arguments);
    names += (names.empty() ? "" : ", ") + parser.get_name();
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // For --help and --version.
    app.exit(request);
    return ExitStatus::Done;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty()) throw UsageError(error.what());
  }

  for (FrameInput& frame : arguments.inputs.frames) frame.image = arguments.inputs.image;
  if (!arguments.inputs.frames.empty()) arguments.model.session.frames = arguments.inputs.frames;

  add_named_files(arguments);
  for (const Command& command : kCommands) {
    if (!app.got_subcommand(command.name)) continue;
    check_algorithms(*app.get_subcommand(command.name), arguments.model.session);
    return command.execute(arguments);
  }
  const std::string problem =
      argc > 1 ? "unknown command \"" + std::string(argv[1]) + "\"" : "no command given";
  throw UsageError(problem + "; the commands are " + names);
}

}  // namespace graphopt::cli
