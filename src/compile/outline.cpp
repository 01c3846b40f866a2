#include "compile/outline.h"

#include <algorithm>
#include <set>

#include "compile/step_report.h"

namespace graphopt::compiler {

Outline outline_of(const ir::Graph& graph) {
  Outline outline;
  ir::ValueMap<size_t> sources;
  std::set<std::pair<size_t, size_t>> edges;
  const auto connect = [&](const ir::Value* value) {
    const auto source = sources.find(value);
    if (source != sources.end() && edges.emplace(outline.size(), source->second).second)
      outline.back().inputs.push_back(source->second);
  };
  for (const ir::Value* input : graph.inputs()) {
    sources[input] = outline.size();
    outline.push_back({OutlineNode::Kind::Input, "Input", {input->name}, to_string(input->type())});
  }
  for (const ir::Node& node : graph.nodes()) {
    StepReport step = report_on(node);
    for (const ir::Value* output : node.outputs()) sources[output] = outline.size();
    outline.push_back(
        {OutlineNode::Kind::Op, std::move(step.op), std::move(step.nodes), std::move(step.output)});
    std::ranges::for_each(node.inputs(), connect);
  }
  for (const auto& [name, value] : graph.outputs()) {
    outline.push_back({OutlineNode::Kind::Output, "Output", {name}, to_string(value->type())});
    connect(value);
  }
  return outline;
}

}  // namespace graphopt::compiler
