#include <graphopt/compile.h>

#include <algorithm>

#include "commands.h"
#include "json.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {

ExitStatus compile_command(const Arguments& arguments) {
  refuse_image_flags(arguments.inputs);
  CompileOptions options{session_options(arguments.model)};
  if (!arguments.model.shapes.empty()) {
    const Model model = Model::unoptimized(arguments.model_path, arguments.model);
    if (const auto free = std::ranges::find_if_not(model.inputs(), has_fixed_shape);
        free != model.inputs().end())
      fail_for_free_dimensions(*free);
    options.shapes = {model.known_shapes()};
  }
  const std::string& output = arguments.compile.output;
  const CompileResult result{arguments.model_path, output,
                             compile_model(arguments.model_path, output, options)};
  const CompileReport& report = result.report;
  print_warnings(report.warnings);
  if (arguments.format == Format::Json) {
    print_json(result);
    return ExitStatus::Done;
  }
  Table facts = Table::of_facts();
  facts.add_row({"Written", output});
  facts.add_row({"Size", describe_bytes(report.file_bytes)});
  facts.add_row({"For", report.machine + "; " + counted(report.threads, "thread")});
  facts.add_row({"Tuned choices", std::to_string(report.tuned_choices)});
  facts.print();
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
