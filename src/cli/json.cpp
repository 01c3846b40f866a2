#include "json.h"

#include <fmt/format.h>
#include <graphopt/error.h>

#include <array>
#include <exception>
#include <fstream>
#include <nlohmann/json.hpp>

namespace graphopt::cli {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& document) {
  // ONNX names need not be UTF-8. Pure ASCII also keeps Unicode's control characters off the terminal.
  fmt::println("{}", document.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
}

template <class Item, class Convert>
Json list_of(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

/// One member of an optional struct, or null.
template <class Struct, class Member>
Json member_of(const std::optional<Struct>& value, Member Struct::* member) {
  return value ? Json((*value).*member) : Json();
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json tensor_json(const NamedTensors::value_type& named) {
  const auto& [name, tensor] = named;
  return {{"name", name}, {"type", to_string(tensor.type())}, {"shape", tensor.shape()}};
}

Json info_json(const TensorInfo& info) {
  return {{"name", info.name},
          {"type", to_string(info.type)},
          {"shape", info.has_rank ? Json(info.shape) : Json()},
          {"dimension_names", info.dimension_names}};
}

Json output_json(const OutputSummary& output) {
  Json json = tensor_json({output.name, output.tensor});
  json.update({{"min", member_of(output.statistics, &Statistics::min)},
               {"max", member_of(output.statistics, &Statistics::max)},
               {"mean", member_of(output.statistics, &Statistics::mean)},
               {"argmax", member_of(output.statistics, &Statistics::argmax)},
               {"non_finite", output.non_finite},
               {"file", output.file ? Json(*output.file) : Json()}});
  return json;
}

Json test_json(const TestOutcome& test) {
  return {{"path", test.path},
          {"passed", !test.failure},
          {"code", member_of(test.failure, &TestFailure::code)},
          {"message", member_of(test.failure, &TestFailure::message)},
          {"milliseconds", test.milliseconds}};
}

Json declined_json(const DeclinedRewrite& declined) {
  return {{"node", declined.node}, {"reason", declined.reason}};
}

Json rule_json(const RuleReport& rule) { return {{"name", rule.name}, {"rewrites", rule.rewrites}}; }

Json unfused_json(const UnfusedNode& unfused) { return {{"node", unfused.node}, {"op", unfused.op}}; }

Json float_node_json(const FloatNode& node) {
  return {{"node", node.node}, {"op", node.op}, {"reason", node.reason}};
}

Json skipped_json(const SkippedFile& file) { return {{"path", file.path}, {"reason", file.reason}}; }

Json layer_json(const QuantizedLayer& layer) {
  return {{"node", layer.node},
          {"op", layer.op},
          {"error", layer.error},
          {"quantized", layer.is_quantized},
          {"bits", layer.is_quantized ? layer.bits : 32}};
}

Json output_error_json(const OutputError& output) { return {{"name", output.name}, {"error", output.error}}; }

Json check_json(const TensorCheck& check) {
  return {{"name", check.name}, {"error", check.error}, {"difference", text_or_null(check.difference)}};
}

Json pass_report_json(const PassReport& pass) {
  return {{"name", pass.name},
          {"stage", pass.stage},
          {"enabled", pass.enabled},
          {"rewrites", pass.rewrites},
          {"milliseconds", pass.milliseconds},
          {"declined", list_of(pass.declined, declined_json)},
          {"rules", list_of(pass.rules, rule_json)}};
}

Json pass_info_json(const PassInfo& pass) {
  return {{"name", pass.name},
          {"aliases", pass.aliases},
          {"stage", pass.stage},
          {"default", pass.on_by_default},
          {"description", pass.description}};
}

Json step_json(const StepReport& step) {
  return {{"op", step.op},
          {"nodes", step.nodes},
          {"kernel", step.kernel},
          {"is_reference", step.is_reference},
          {"output", step.output},
          {"on_device", step.is_on_device},
          {"reason", text_or_null(step.reason)},
          {"algorithm", text_or_null(step.algorithm)},
          {"choice", text_or_null(step.choice)},
          {"integer", step.is_integer},
          {"multiply_adds", step.multiply_adds},
          {"remaining_multiply_adds", step.remaining_multiply_adds}};
}

Json timed_step_json(const StepReport& step) {
  Json json = step_json(step);
  json.update(
      {{"milliseconds", step.milliseconds}, {"gflops", step.gflops}, {"peak_share", step.peak_share}});
  return json;
}

Json plan_json(const Inspection& inspection) {
  if (!inspection.has_plan) return nullptr;
  return {{"arena_bytes", inspection.arena_bytes},
          {"live_bytes", inspection.live_bytes},
          {"milliseconds", inspection.plan_milliseconds},
          {"steps", list_of(inspection.steps, step_json)},
          {"unfused", list_of(inspection.unfused, unfused_json)}};
}

Json device_json(const Inspection& inspection) {
  const DeviceReport& device = inspection.device;
  if (device.name.empty()) return nullptr;
  Json json = {{"name", device.name}, {"replay", device.replay}};
  if (!inspection.has_plan) return json;
  json.update({{"recordings", device.recordings},
               {"launches", device.launches},
               {"uploads", device.uploads},
               {"downloads", device.downloads},
               {"arena_bytes", device.arena_bytes},
               {"weight_bytes", device.weight_bytes},
               {"kernels", text_or_null(device.kernels)}});
  return json;
}

Json op_total_json(const OpTotal& total) {
  return {{"op", total.op}, {"steps", total.steps}, {"milliseconds", total.milliseconds}};
}

Json product_json(const ProductShape& product) {
  return {{"op", product.op},
          {"batch", product.batch},
          {"channels", product.channels},
          {"filters", product.filters},
          {"groups", product.groups},
          {"input", product.input},
          {"output", product.output},
          {"kernel", product.kernel},
          {"strides", product.strides},
          {"dilations", product.dilations}};
}

Json candidate_json(const TuningCandidate& candidate) {
  return {{"algorithm", candidate.algorithm},
          {"layout", candidate.layout},
          {"block_scale", candidate.block_scale},
          {"microseconds", candidate.microseconds},
          {"estimated_microseconds", candidate.estimated_microseconds},
          {"error", candidate.error},
          {"dropped", candidate.is_dropped},
          {"default_steps", candidate.default_steps},
          {"tuned_steps", candidate.tuned_steps}};
}

Json problem_json(const TuningProblem& problem) {
  return {{"key", problem.key},
          {"op", problem.op},
          {"nodes", problem.nodes},
          {"products", list_of(problem.products, product_json)},
          {"multiply_adds", problem.multiply_adds},
          {"from_cache", problem.is_from_cache},
          {"candidates", list_of(problem.candidates, candidate_json)}};
}

Json workload_json(const Workload& workload) {
  return {{"model", workload.model},
          {"backend", workload.backend},
          {"threads", workload.threads},
          {"inputs", list_of(workload.inputs, tensor_json)},
          {"runs", workload.runs}};
}

}  // namespace

void print_json(const RunResult& result) { print({{"outputs", list_of(result.outputs, output_json)}}); }

void print_json(const TestResult& result) {
  print({{"passed", result.passed}, {"failed", result.failed}, {"tests", list_of(result.tests, test_json)}});
}

void print_json(const InspectResult& result) {
  const Inspection& inspection = result.inspection;
  Json json = {{"model", result.model},
               {"producer", inspection.producer},
               {"opset", inspection.opset},
               {"weight_bytes", inspection.weight_bytes},
               {"import_ms", inspection.import_milliseconds},
               {"cache", inspection.cache},
               {"tuning", inspection.tuning.file},
               {"inputs", list_of(result.inputs, info_json)},
               {"outputs", list_of(result.outputs, info_json)},
               {"ops_before", inspection.ops_before},
               {"ops_after", inspection.ops_after},
               {"passes", list_of(inspection.passes, pass_report_json)},
               {"in_float", list_of(inspection.in_float, float_node_json)},
               {"warnings", inspection.warnings},
               {"device", device_json(inspection)},
               {"plan", plan_json(inspection)}};
  if (result.with_graph) json["graph"] = inspection.graph;
  print(json);
}

void print_json(const std::vector<PassInfo>& passes) { print(list_of(passes, pass_info_json)); }

void print_json(const BenchResult& result) {
  Json json = workload_json(result.workload);
  json.update({{"load_ms", result.load_ms},
               {"first_run_ms", result.first_run_ms},
               {"median_ms", result.median_ms},
               {"mean_ms", result.mean_ms},
               {"min_ms", result.min_ms},
               {"p99_ms", result.p99_ms},
               {"max_ms", result.max_ms},
               {"peak_memory_bytes", result.peak_memory_bytes}});
  print(json);
}

void print_json(const ProfileResult& result) {
  Json json = workload_json(result.workload);
  json.update({{"milliseconds", result.profile.milliseconds},
               {"reference_share", result.profile.reference_share},
               {"peak_gflops", result.profile.peak_gflops},
               {"integer_peak_gops", result.profile.integer_peak_gops},
               {"bound_ms", result.profile.bound_milliseconds},
               {"steps", list_of(result.profile.steps, timed_step_json)},
               {"ops", list_of(result.ops, op_total_json)}});
  print(json);
}

void print_json(const TuneResult& result) {
  print({{"model", result.model},
         {"threads", result.threads},
         {"cache_dir", text_or_null(result.cache_dir)},
         {"file", result.tuning.file},
         {"default_ms", result.tuning.default_milliseconds},
         {"tuned_ms", result.tuning.tuned_milliseconds},
         {"problems", list_of(result.tuning.problems, problem_json)}});
}

void print_json(const CompileResult& result) {
  print({{"model", result.model},
         {"output", result.output},
         {"bytes", result.report.file_bytes},
         {"machine", result.report.machine},
         {"threads", result.report.threads},
         {"tuned_choices", result.report.tuned_choices}});
}

void print_json(const OptimizeResult& result) {
  const OptimizeReport& report = result.report;
  print({{"model", result.model},
         {"output", result.output},
         {"data_file", text_or_null(report.data_file)},
         {"opset", report.opset},
         {"nodes_before", report.nodes_before},
         {"nodes_after", report.nodes_after},
         {"assumed_equal", report.assumed_equal},
         {"overridable_inputs", report.overridable_inputs},
         {"passes", list_of(report.passes, pass_report_json)}});
}

void print_json(const QuantizeResult& result) {
  const QuantizeReport& report = result.report;
  print({{"model", result.model},
         {"output", result.output},
         {"data_file", text_or_null(report.data_file)},
         {"opset", report.opset},
         {"samples", report.samples},
         {"skipped", list_of(report.skipped, skipped_json)},
         {"layers", list_of(report.layers, layer_json)},
         {"in_float", list_of(report.in_float, float_node_json)},
         {"outputs", list_of(report.outputs, output_error_json)}});
}

void print_json(const Verification& result) {
  constexpr std::array kCulprits{"", "pass", "kernel", "randomness"};
  const bool has_cause = result.culprit == Culprit::Pass || result.culprit == Culprit::Kernel;
  print({{"agrees", result.culprit == Culprit::None},
         {"outputs", list_of(result.outputs, check_json)},
         {"culprit", text_or_null(kCulprits.at(static_cast<size_t>(result.culprit)))},
         {"passes", result.passes},
         {"first", has_cause ? check_json(result.first) : Json()},
         {"node", text_or_null(result.node)},
         {"op", text_or_null(result.op)},
         {"kernel", text_or_null(result.kernel)},
         {"probe", text_or_null(result.probe)}});
}

Tolerance read_tolerance(const std::string& path) {
  try {
    const Json json = Json::parse(std::ifstream(path));
    const Tolerance defaults;
    return {.relative = json.value("rtol", defaults.relative),
            .absolute = json.value("atol", defaults.absolute)};
  } catch (const std::exception& error) {
    throw Error(ErrorCode::InvalidInput,
                fmt::format("cannot read tolerances from {:?}: {}", path, error.what()));
  }
}

}  // namespace graphopt::cli
