#include <fmt/format.h>
#include <fmt/ranges.h>
#include <graphopt/error.h>

#include <algorithm>
#include <set>
#include <utility>

#include "commands.h"
#include "files.h"
#include "json.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

void show_tuning_progress(const TuningProgress& progress) {
  if (progress.done < progress.total)
    fmt::println(stderr, "[{}/{}] {}", progress.done + 1, progress.total, printable(progress.problem));
}

/// "64>128 3x3/2 56x56"
std::string describe_product(const ProductShape& product) {
  const bool has_stride = std::ranges::max(product.strides) > 1;
  return fmt::format(
      "{}>{}{} {}{} {}", product.channels, product.filters,
      product.groups > 1 ? fmt::format(" in {} groups", product.groups) : "", fmt::join(product.kernel, "x"),
      has_stride ? fmt::format("/{}", product.strides.back()) : "", fmt::join(product.input, "x"));
}

/// The cells for the candidate that most of a problem's steps take.
void add_choice(std::vector<std::string>& row, const TuningProblem& problem,
                size_t TuningCandidate::* steps) {
  const auto chosen = std::ranges::max_element(problem.candidates, {}, steps);
  if (chosen == problem.candidates.end() || (*chosen).*steps == 0) return row.resize(row.size() + 2);
  row.push_back(fmt::format("{} {}{}", chosen->algorithm, chosen->layout,
                            chosen->block_scale == 1 ? "" : fmt::format(" blocks x{}", chosen->block_scale)));
  row.push_back(fmt::format("{:.1f}", chosen->microseconds));
}

/// `scope` is what the timings hold for.
void print_tables(const TuneResult& result, const std::string& scope) {
  const TuningReport& tuning = result.tuning;
  Table table({Table::left("Op"), Table::left("Problem"), Table::right("Steps"), Table::left("Default"),
               Table::right("us"), Table::left("Tuned"), Table::right("us"), Table::right("Dropped")});
  for (const TuningProblem& problem : tuning.problems) {
    std::vector<std::string> products(problem.products.size());
    std::ranges::transform(problem.products, products.begin(), describe_product);
    std::vector row{problem.op, join(products, ", "), std::to_string(problem.nodes.size())};
    add_choice(row, problem, &TuningCandidate::default_steps);
    add_choice(row, problem, &TuningCandidate::tuned_steps);
    const auto dropped = std::ranges::count_if(problem.candidates, &TuningCandidate::is_dropped);
    row.push_back(dropped > 0 ? std::to_string(dropped) : "");
    table.add_row(std::move(row));
  }
  if (table.empty()) return fmt::println("There is nothing to tune.");
  table.print();
  fmt::println("\n{}, {} of them known already; their steps take {} by default and {} tuned",
               counted(tuning.problems.size(), "problem"),
               std::ranges::count_if(tuning.problems, &TuningProblem::is_from_cache),
               describe_milliseconds(tuning.default_milliseconds),
               describe_milliseconds(tuning.tuned_milliseconds));
  if (!result.cache_dir.empty())
    fmt::println("Sessions on {} with --cache-dir {} take these choices", scope, printable(result.cache_dir));
}

/// Adds the earlier choices for other problems, such as another model's or another shape's.
void keep_others(TunedKernels& tuned, const TunedKernels& earlier) {
  if (tuned.choices.empty()) {
    tuned = earlier;
  } else if (earlier.processor == tuned.processor && earlier.threads == tuned.threads) {
    std::set<std::string> timed;
    for (const KernelChoice& choice : tuned.choices) timed.insert(choice.problem);
    std::ranges::copy_if(earlier.choices, std::back_inserter(tuned.choices),
                         [&](const KernelChoice& choice) { return !timed.contains(choice.problem); });
  } else if (!earlier.choices.empty()) {
    print_error("warning: the new choices replace those for another processor or number of threads");
  }
}

}  // namespace

void start_from_output(const std::string& path, Arguments& arguments) {
  arguments.tune.options_file = path;
  if (!has_contents(path)) return;
  try {
    arguments.tune.earlier = std::exchange(arguments.model.session.load(path).tuned, {});
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("the output {:?} is left as it is, since only an options file can be updated: {}",
                            path, error.what()));
  }
}

ExitStatus tune_command(const Arguments& arguments) {
  ModelOptions options = arguments.model;
  options.session.tune = true;
  options.session.tune_progress = show_tuning_progress;
  const std::string& options_file = arguments.tune.options_file;
  if (options.session.cache_dir.empty() && options_file.empty())
    print_error("without --cache-dir or --output, the timings will not be kept");
  const Model model(arguments.model_path, options);
  for (const TensorInfo& input : model.inputs()) {
    if (!has_fixed_shape(input)) fail_for_free_dimensions(input);
  }
  const TuneResult result{arguments.model_path, model.session().threads(), options.session.cache_dir,
                          model.session().inspect(model.known_shapes()).tuning};
  if (result.tuning.file.starts_with("unusable"))
    print_error("the earlier timings were " + result.tuning.file);
  if (!options_file.empty()) {
    options.session.tuned = result.tuning.choices();
    keep_others(options.session.tuned, arguments.tune.earlier);
    update_options_file(options_file, options.session);
  }
  if (result.tuning.file.starts_with("not stored"))
    throw Error(ErrorCode::FileError, "the timings are " + result.tuning.file);
  const Device device = model.session().device();
  const std::string scope =
      device == Device() ? counted(result.threads, "thread") : to_string(device) + ", in this precision,";
  arguments.format == Format::Json ? print_json(result) : print_tables(result, scope);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
