#include <fmt/format.h>
#include <graphopt/verify.h>

#include "commands.h"
#include "json.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

void print_cause(const Verification& result) {
  Table table = Table::of_facts();
  std::vector<std::string> passes = result.passes;
  if (result.culprit == Culprit::Pass) {
    table.add_row({"Guilty pass", passes.back()});
    passes.pop_back();
  } else {
    table.add_row({"Guilty kernel", result.kernel.empty() ? "unknown" : result.kernel});
  }
  if (!passes.empty()) table.add_row({"Together with", join(passes, ", ")});
  if (!result.probe.empty()) table.add_row({"With the probe", result.probe});
  table.add_row({"First difference", fmt::format("{} {}", result.first.name, result.first.difference)});
  if (!result.op.empty()) table.add_row({"From node", fmt::format("{} ({})", result.node, result.op)});
  table.print();
  if (!result.passes.empty()) fmt::println("\nTo go on without it: --disable {}", result.passes.back());
}

void print_tables(const Verification& result) {
  Table table({Table::left("Output"), Table::right("Error"), Table::left("Verdict")});
  for (const TensorCheck& output : result.outputs)
    table.add_row({output.name, fmt::format("{:.2g}", output.error),
                   output.difference.empty() ? "agrees" : output.difference});
  table.print();
  if (result.culprit == Culprit::None) return;
  fmt::println("");
  if (result.culprit != Culprit::Randomness) return print_cause(result);
  fmt::println("The model draws random numbers: two unoptimized runs differ as well.");
}

}  // namespace

ExitStatus verify_command(const Arguments& arguments) {
  const auto [inputs, probed] = [&] {
    const Model model = Model::unoptimized(arguments.model_path, arguments.model);
    return std::pair(gather_inputs(model, arguments.inputs, MissingInputs::MakeUp),
                     made_up_reals(model, arguments.inputs));
  }();
  const auto show = [](const std::string& trial) { fmt::println(stderr, "running {}", trial); };
  const Verification result = verify_model(arguments.model_path, inputs,
                                           {session_options(arguments.model), arguments.verify.baseline,
                                            arguments.verify.tolerance, show, probed});
  arguments.format == Format::Json ? print_json(result) : print_tables(result);
  return result.culprit == Culprit::None ? ExitStatus::Done : ExitStatus::Failed;
}

}  // namespace graphopt::cli
