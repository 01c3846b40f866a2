#include <algorithm>
#include <map>

#include "ir/fused.h"
#include "ops/data_movement/movement.h"
#include "passes/pipeline.h"
#include "passes/quantize/quant_params.h"
#include "passes/quantize/quantize.h"

// Reports on a quantized model: which nodes stay in float, and warnings.

namespace graphopt::passes {
namespace {

/// Why a node that no rule has declined stays in float.
std::string default_reason(const Node& node) {
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    if (is_fixed(input) || !is_floating(input->type().element())) continue;
    const Node* source = Match::producer<ops::DequantizeLinear>(input);
    if (source == nullptr) return "its input is not quantized";
    if (!quant_params_of(*source)) return text("its input {}", kNoQuantParams);
  }
  const auto quantizes = [](const ir::Use& use) { return use.node->op().is<ops::QuantizeLinear>(); };
  if (std::ranges::none_of(node.output()->uses(), quantizes)) return "its result is not quantized";
  return "this backend has no integer kernel for it";
}

/// The width of a value's range, where that is known.
std::optional<double> range_width(const Value* value) {
  while (value->producer() != nullptr) {
    if (const auto source = dequantized(value)) return 255.0 * source->params.scale;
    const ir::Op& op = value->producer()->op();
    if (op.traits().unit_range) return 1;
    if (!op.traits().moves_data || op.signature().variadic) break;
    value = value->producer()->input(0);
  }
  return std::nullopt;
}

void find_lost_concat_inputs(const ir::Graph& graph, std::vector<std::string>& warnings) {
  constexpr double kFewestSteps = 2;
  for (const Node& node : graph.nodes()) {
    const auto params = node.op().is<ops::QuantizeLinear>() ? quant_params_of(node) : std::nullopt;
    const Node* concat = params ? Match::producer<ops::Concat>(node.input(0)) : nullptr;
    if (concat == nullptr) continue;
    for (size_t i = 0; i < concat->inputs().size(); ++i) {
      const auto span = range_width(concat->input(i));
      if (!span || *span >= kFewestSteps * params->scale) continue;
      warnings.push_back(
          text("node {} (Concat) is quantized in steps of {:.3g}, but its input {} spans only {:.3g} and is "
               "lost; quantize the model with that node left in float",
               quote(concat->name()), params->scale, i, *span));
    }
  }
}

}  // namespace

bool has_quantized_ops(const ir::Graph& graph) {
  bool found = false;
  graph.for_each_graph([&](const ir::Graph& part) {
    found = found || std::ranges::any_of(part.nodes(), [](const Node& node) {
              return main_op(node.op()).traits().quantized;
            });
  });
  return found;
}

std::vector<FloatNode> nodes_in_float(const ir::Graph& graph, const std::vector<PassReport>& reports) {
  if (!has_quantized_ops(graph)) return {};
  std::map<std::string, std::string> reasons;
  for (const PassReport& report : reports) {
    if (report.stage != to_string(Stage::Quantize)) continue;
    for (const auto& [node, reason] : report.declined) reasons.emplace(node, reason);
  }
  const bool may_fuse = reports[pass_index("QdqFusion")].enabled;
  std::vector<FloatNode> nodes;
  graph.for_each_graph([&](const ir::Graph& part) {
    for (const Node& node : part.nodes()) {
      const ir::Op& op = main_op(node.op());
      if (op.traits().quantized || op.traits().view || !is_floating(node.output()->type().element()))
        continue;
      const auto declined = reasons.find(node.name());
      nodes.push_back({node.name(), std::string(node.op().name()),
                       declined != reasons.end() ? declined->second
                       : may_fuse                ? default_reason(node)
                                                 : "QdqFusion is off"});
    }
  });
  return nodes;
}

std::vector<std::string> quantization_warnings(const ir::Graph& graph, const SessionOptions& options,
                                               const target::Backend& backend) {
  if (!has_quantized_ops(graph)) return {};
  std::vector<std::string> warnings;
  graph.for_each_graph([&](const ir::Graph& part) { find_lost_concat_inputs(part, warnings); });
  if (const target::IntegerSupport support = backend.integer_support();
      support != target::IntegerSupport::All) {
    warnings.push_back(
        text("the {} backend has {}, so {} in float; `graphopt inspect` lists those nodes", options.backend,
             support == target::IntegerSupport::None ? "no integer kernels"
                                                     : "integer kernels only for convolutions",
             support == target::IntegerSupport::None ? "this quantized model runs"
                                                     : "the rest of this quantized model runs"));
  }
  return warnings;
}

}  // namespace graphopt::passes
