#include "workload.h"

#include <fmt/format.h>

#include "text.h"

namespace graphopt::cli {

Workload make_workload(const Model& model, const Arguments& arguments) {
  return {
      .model = arguments.model_path,
      .backend = model.session().options().backend,
      .threads = model.session().threads(),
      .inputs = gather_inputs(model, arguments.inputs, MissingInputs::MakeUp),
  };
}

Table workload_table(const Workload& workload) {
  Table table = Table::of_facts();
  table.add_row({"Model", workload.model});
  table.add_row({"Backend", fmt::format("{}, {}", workload.backend, counted(workload.threads, "thread"))});
  for (const auto& [name, tensor] : workload.inputs) {
    table.add_row({"Input", fmt::format("{}: {}", name, describe(tensor))});
  }
  table.add_row({"Runs", std::to_string(workload.runs)});
  return table;
}

}  // namespace graphopt::cli
