#include <fmt/format.h>
#include <graphopt/optimize.h>

#include "commands.h"
#include "json.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

void print_tables(const OptimizeResult& result) {
  const OptimizeReport& report = result.report;
  Table facts = Table::of_facts();
  facts.add_row({"Written", result.output});
  if (!report.data_file.empty()) facts.add_row({"Weights", report.data_file});
  facts.add_row({"Opset", std::to_string(report.opset)});
  facts.add_row({"Nodes", fmt::format("{}, from {}", report.nodes_after, report.nodes_before)});
  if (!report.assumed_equal.empty())
    facts.add_row({"Taken as equal where repeated", join(report.assumed_equal, ", ")});
  if (!report.overridable_inputs.empty())
    facts.add_row({"Not folded without --fold-defaults",
                   counted(report.overridable_inputs.size(), "overridable input")});
  facts.print();

  Table passes({Table::left("Pass"), Table::right("Rewrites")});
  for (const PassReport& pass : report.passes) {
    if (pass.rewrites > 0) passes.add_row({pass.name, std::to_string(pass.rewrites)});
  }
  print_section(passes);
}

}  // namespace

OptimizeOptions optimize_options(const Arguments& arguments) {
  OptimizeOptions options{session_options(arguments.model), arguments.model.shapes, arguments.optimize.opset};
  if (options.shapes.contains(""))
    options.shapes = Model::unoptimized(arguments.model_path, arguments.model).known_shapes();
  if (arguments.optimize.external_data) options.max_file_bytes = 0;
  options.fold_defaults = arguments.optimize.fold_defaults;
  return options;
}

ExitStatus optimize_command(const Arguments& arguments) {
  const std::string& output = arguments.optimize.output;
  const OptimizeResult result{arguments.model_path, output,
                              optimize_model(arguments.model_path, output, optimize_options(arguments))};
  print_warnings(result.report.warnings);
  arguments.format == Format::Json ? print_json(result) : print_tables(result);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
