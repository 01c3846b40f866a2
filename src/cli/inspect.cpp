#include <fmt/format.h>
#include <graphopt/error.h>
#include <graphopt/explain.h>
#include <graphopt/survey.h>

#include <algorithm>
#include <map>

#include "commands.h"
#include "float_table.h"
#include "json.h"
#include "step_table.h"
#include "table.h"
#include "text.h"

namespace graphopt::cli {
namespace {

Table fact_table(const InspectResult& result) {
  const Inspection& inspection = result.inspection;
  Table table = Table::of_facts();
  table.add_row({"Model", result.model});
  if (!inspection.producer.empty()) table.add_row({"Producer", inspection.producer});
  table.add_row({"Opset", std::to_string(inspection.opset)});
  table.add_row({"Weights", describe_bytes(inspection.weight_bytes)});
  table.add_row({"Import", describe_milliseconds(inspection.import_milliseconds)});
  table.add_row({"Cache", inspection.cache});
  table.add_row({"Tuning", inspection.tuning.file});
  if (const DeviceReport& device = inspection.device; !device.name.empty()) {
    table.add_row({"Device", device.name});
    table.add_row({"Replay", device.replay});
    if (!device.kernels.empty()) table.add_row({"Kernels", device.kernels});
  }
  return table;
}

Table tensor_table(std::string_view heading, const std::vector<TensorInfo>& tensors) {
  Table table({Table::left(heading), Table::left("Type")});
  for (const TensorInfo& tensor : tensors) table.add_row({tensor.name, describe(tensor)});
  return table;
}

Table op_table(const Inspection& inspection) {
  struct Counts {
    size_t before = 0;
    size_t after = 0;
  };
  std::map<std::string, Counts> ops;
  for (const auto& [op, count] : inspection.ops_before) ops[op].before = count;
  for (const auto& [op, count] : inspection.ops_after) ops[op].after = count;

  const auto cell = [](size_t count) { return count == 0 ? "-" : std::to_string(count); };
  Table table({Table::left("Op"), Table::right("Before"), Table::right("After")});
  Counts total;
  for (const auto& [op, counts] : ops) {
    table.add_row({op, cell(counts.before), cell(counts.after)});
    total.before += counts.before;
    total.after += counts.after;
  }
  table.add_row({"(all)", std::to_string(total.before), std::to_string(total.after)});
  return table;
}

bool is_idle(const PassReport& pass) { return pass.enabled && pass.rewrites == 0 && pass.declined.empty(); }

Table pass_table(const std::vector<PassReport>& passes, bool with_idle) {
  Table table({Table::left("Pass"), Table::left("Stage"), Table::right("Rewrites"), Table::right("Declined"),
               Table::right("ms")});
  for (const PassReport& pass : passes) {
    if (is_idle(pass) && !with_idle) continue;
    table.add_row({pass.name, pass.stage, pass.enabled ? std::to_string(pass.rewrites) : "off",
                   pass.declined.empty() ? "" : std::to_string(pass.declined.size()),
                   pass.enabled ? fmt::format("{:.2f}", pass.milliseconds) : ""});
  }
  return table;
}

/// One row for each reason, since a network repeats its blocks and with them its near matches.
Table declined_table(const std::vector<PassReport>& passes) {
  Table table(
      {Table::left("Declined by"), Table::right("Nodes"), Table::left("First"), Table::left("Because")});
  for (const PassReport& pass : passes) {
    std::map<std::string, std::vector<std::string>> nodes_by_reason;
    for (const DeclinedRewrite& declined : pass.declined)
      nodes_by_reason[declined.reason].push_back(declined.node);
    for (const auto& [reason, nodes] : nodes_by_reason) {
      table.add_row({pass.name, std::to_string(nodes.size()), nodes.front(), reason});
    }
  }
  return table;
}

Table reason_table(const std::vector<StepReport>& steps) {
  Table table({Table::right("Step"), Table::left("Op"), Table::left("Runs"), Table::left("Because")});
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepReport& step = steps[i];
    if (step.reason.empty()) continue;
    const bool is_copy = step.op == "Memcpy";
    table.add_row({std::to_string(i), step.op,
                   !is_copy            ? (step.is_on_device ? "as a fallback" : "on the host")
                   : step.is_on_device ? "to the device"
                                       : "to the host",
                   step.reason});
  }
  return table;
}

Table unfused_table(const std::vector<UnfusedNode>& unfused) {
  std::map<std::string, std::vector<std::string>> nodes_by_op;
  for (const auto& [node, op] : unfused) nodes_by_op[op].push_back(node);
  Table table({Table::left("Unfused for this backend"), Table::right("Nodes"), Table::left("First")});
  for (const auto& [op, nodes] : nodes_by_op)
    table.add_row({op, std::to_string(nodes.size()), nodes.front()});
  return table;
}

void print_device_summary(const DeviceReport& device) {
  if (device.name.empty()) return;
  fmt::println("On the device: {} in {}, {} and {}; {} of tensors and {} of weights",
               counted(device.launches, "kernel"), counted(device.recordings, "recording"),
               counted(device.uploads, "upload"), counted(device.downloads, "download"),
               describe_bytes(device.arena_bytes), describe_bytes(device.weight_bytes));
}

void print_plan(const Inspection& inspection) {
  if (!inspection.has_plan) {
    fmt::println("\nThe plan depends on the input shapes; give them with --shape or --dim.");
    return;
  }
  if (!inspection.steps.empty()) fmt::println("");
  print_step_table(inspection.steps);
  print_section(reason_table(inspection.steps));
  print_section(unfused_table(inspection.unfused));
  fmt::println("\n{}, {} in reference kernels; an arena of {} for {} of live tensors; planned in {}",
               counted(inspection.steps.size(), "step"),
               std::ranges::count_if(inspection.steps, &StepReport::is_reference),
               describe_bytes(inspection.arena_bytes), describe_bytes(inspection.live_bytes),
               describe_milliseconds(inspection.plan_milliseconds));
  print_device_summary(inspection.device);
}

void print_tables(const InspectResult& result, bool all_passes) {
  const Inspection& inspection = result.inspection;
  fact_table(result).print();
  print_section(tensor_table("Input", result.inputs));
  print_section(tensor_table("Output", result.outputs));
  print_section(op_table(inspection));
  print_section(pass_table(inspection.passes, all_passes));
  if (const auto idle = std::ranges::count_if(inspection.passes, is_idle); idle > 0 && !all_passes)
    fmt::println("\nPasses that found nothing to do: {}; --all lists them.", idle);
  print_section(declined_table(inspection.passes));
  print_section(float_table(inspection.in_float));
  print_plan(inspection);
  if (result.with_graph) {
    fmt::print("\n{}{}", printable_lines(inspection.graph), inspection.graph.ends_with('\n') ? "" : "\n");
  }
}

/// Prints nothing unless some op is lacking.
void print_survey(const std::string& path) {
  ModelSurvey survey;
  try {
    survey = survey_model(path);
  } catch (const Error&) {
    return;  // The load has the better message.
  }
  if (std::ranges::all_of(survey.ops, [](const auto& op) { return op.second.is_supported; })) return;
  const ModelMetadata& stated = survey.metadata;
  Table facts = Table::of_facts();
  facts.add_row({"Model", path});
  if (!stated.producer_name.empty())
    facts.add_row({"Producer", stated.producer_name + " " + stated.producer_version});
  for (const auto& [domain, version] : stated.opsets)
    facts.add_row({"Opset", fmt::format("{} {}", version, domain)});
  facts.print();
  Table ops({Table::left("Op"), Table::right("Nodes"), Table::left("Supported")});
  for (const auto& [op, use] : survey.ops)
    ops.add_row({op, std::to_string(use.nodes), use.is_supported ? "yes" : "no"});
  print_section(ops);
}

Model open_or_survey(const Arguments& arguments) {
  try {
    return {arguments.model_path, arguments.model};
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Unsupported && arguments.format != Format::Json)
      print_survey(arguments.model_path);
    throw;
  }
}

}  // namespace

ExitStatus inspect_command(const Arguments& arguments) {
  const Model model = open_or_survey(arguments);
  const bool shapes_are_known = std::ranges::all_of(model.inputs(), has_fixed_shape);
  const InspectResult result{
      .model = arguments.model_path,
      .inputs = model.inputs(),
      .outputs = model.session().outputs(),
      .inspection = model.session().inspect(shapes_are_known ? model.known_shapes() : InputShapes()),
      .with_graph = arguments.inspect.graph,
  };
  if (const std::string& file = arguments.inspect.launches_file; !file.empty())
    save_file(file, model.session().draw_launches(model.known_shapes()));
  if (const std::string& file = arguments.inspect.graph_file; !file.empty())
    save_file(file, to_dot(result.inspection.outline));
  if (const std::string& file = arguments.inspect.imported_file; !file.empty())
    save_file(file, to_dot(trace_passes(arguments.model_path, arguments.model.session).imported));
  arguments.format == Format::Json ? print_json(result) : print_tables(result, arguments.inspect.all_passes);
  return ExitStatus::Done;
}

}  // namespace graphopt::cli
