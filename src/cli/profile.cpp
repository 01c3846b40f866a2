#include <fmt/format.h>
#include <graphopt/explain.h>

#include <algorithm>
#include <functional>

#include "commands.h"
#include "json.h"
#include "step_table.h"
#include "text.h"
#include "workload.h"

namespace graphopt::cli {
namespace {

std::vector<OpTotal> totals_by_op(const std::vector<StepReport>& steps) {
  std::vector<OpTotal> totals;
  for (const StepReport& step : steps) {
    auto total = std::ranges::find(totals, step.op, &OpTotal::op);
    if (total == totals.end()) total = totals.insert(total, {.op = step.op});
    ++total->steps;
    total->milliseconds += step.milliseconds;
  }
  std::ranges::sort(totals, std::greater(), &OpTotal::milliseconds);
  return totals;
}

void print_tables(const ProfileResult& result, bool all_steps) {
  const Profile& profile = result.profile;
  workload_table(result.workload).print();
  fmt::println("\n{} in {}; {} in reference kernels", describe_milliseconds(profile.milliseconds),
               counted(profile.steps.size(), "step"), describe_share(profile.reference_share, 1));
  if (profile.peak_gflops > 0) {
    const std::string integers = profile.integer_peak_gops > 0 ? fmt::format(", or {:.1f} GOP/s in integers,",
                                                                             profile.integer_peak_gops)
                                                               : "";
    fmt::println(
        "At the measured peak of {:.1f} GFLOP/s{} the remaining multiplications take {}, {} of that time",
        profile.peak_gflops, integers, describe_milliseconds(profile.bound_milliseconds),
        describe_share(profile.bound_milliseconds, profile.milliseconds));
  }
  Table table({Table::left("Op"), Table::right("Steps"), Table::right("ms"), Table::right("Share")});
  for (const OpTotal& total : result.ops) {
    table.add_row({total.op, std::to_string(total.steps), fmt::format("{:.3f}", total.milliseconds),
                   describe_share(total.milliseconds, profile.milliseconds)});
  }
  print_section(table);

  constexpr size_t kSlowest = 20;
  const bool is_cut = !all_steps && profile.steps.size() > kSlowest;
  fmt::println("{}", is_cut ? fmt::format("\nThe {} slowest steps; --all lists every one:", kSlowest) : "");
  print_step_table(profile.steps, profile.milliseconds, is_cut ? kSlowest : SIZE_MAX);
}

}  // namespace

ExitStatus profile_command(const Arguments& arguments) {
  const Model model(arguments.model_path, arguments.model);
  ProfileResult result{.workload = make_workload(model, arguments)};
  result.workload.runs = arguments.profile.runs;
  result.profile = model.session().profile(result.workload.inputs, arguments.profile.runs);
  result.ops = totals_by_op(result.profile.steps);

  if (const std::string& file = arguments.profile.trace_file; !file.empty())
    save_file(file, to_chrome_trace(result.profile));
  if (const std::string& file = arguments.profile.report_file; !file.empty()) {
    const InputShapes shapes = shapes_of(result.workload.inputs);
    save_file(file, to_html(trace_passes(arguments.model_path, arguments.model.session, shapes),
                            model.session().inspect(shapes), result.profile));
  }
  arguments.format == Format::Json ? print_json(result) : print_tables(result, arguments.profile.all_steps);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
