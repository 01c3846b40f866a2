#include "onnx/translate/loop_counters.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/clone.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/generator/random.h"
#include "ops/registry.h"

namespace graphopt::importer {
namespace {

using ir::Graph;
using ir::Value;

bool is_seeded(const ir::Op& op) {
  const auto* random = dynamic_cast<const ops::RandomOp*>(&op);
  return random != nullptr
             ? random->seed.has_value()
             : std::ranges::any_of(ir::bodies_of(op), [](const auto& body) { return needs_counter(*body); });
}

Value* add_counter(Graph& graph) {
  return graph.add_input("iteration", ir::Type::without_rank(ElementType::Int64));
}

ir::Copier copy_inputs(const Graph& body, Graph& copy) {
  ir::Copier copier(copy);
  for (const Value* input : body.inputs()) copier.map(input, copy.add_input(input->name, input->type()));
  return copier;
}

ir::OpPtr capturing_counter(const ir::Op& control);

void copy_nodes(const Graph& body, Graph& copy, ir::Copier& copier, Value* counter) {
  for (const ir::Node& node : body.nodes()) {
    if (!is_seeded(node.op())) {
      copier.copy(node);
      continue;
    }
    const auto* random = dynamic_cast<const ops::RandomOp*>(&node.op());
    ir::NodeSpec spec{random != nullptr ? node.shared_op() : capturing_counter(node.op()),
                      {},
                      node.outputs().size(),
                      node.origins};
    for (const Value* input : node.inputs()) spec.inputs.push_back(copier.copy_of(input));
    spec.inputs.push_back(counter);
    const ir::Node& added = copy.add_node(std::move(spec));
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      added.output(i)->name = node.output(i)->name;
      copier.map(node.output(i), added.output(i));
    }
  }
  for (const auto& [name, value] : body.outputs()) copy.add_output(name, copier.copy_of(value));
}

/// The same If, Loop or Scan with one more capture, which it hands on to its seeded ops.
ir::OpPtr capturing_counter(const ir::Op& control) {
  ir::Bodies bodies;
  for (const auto& body : ir::bodies_of(control)) {
    Graph copy;
    ir::Copier copier = copy_inputs(*body, copy);
    copy_nodes(*body, copy, copier, add_counter(copy));
    bodies.push_back(std::make_shared<const Graph>(std::move(copy)));
  }
  ir::Attributes attributes = control.attributes();
  const auto captures = std::ranges::find(attributes, "captures", &ir::Attributes::value_type::first);
  if (captures != attributes.end()) {
    ++std::get<int64_t>(captures->second);
  } else if (control.name() != "If") {
    attributes.emplace_back("captures", int64_t{1});
  }
  return ir::with_bodies(ops::named(control.name(), attributes), std::move(bodies));
}

}  // namespace

bool needs_counter(const Graph& body) { return std::ranges::any_of(body.nodes(), is_seeded, &ir::Node::op); }

Graph with_loop_counter(const Graph& body) {
  if (body.inputs().empty()) fail(ErrorCode::InvalidModel, "its body takes no counter");
  Graph copy;
  ir::Copier copier = copy_inputs(body, copy);
  copy_nodes(body, copy, copier, copy.inputs()[0]);
  return copy;
}

Graph with_scan_counter(const Graph& body) {
  Graph copy;
  Value* counter = add_counter(copy);
  ir::GraphBuilder build(copy);
  copy.add_output("next_iteration", build.add(ops::Add(), {counter, build.scalar_like(counter, 1)}));
  ir::Copier copier = copy_inputs(body, copy);
  copy_nodes(body, copy, copier, counter);
  return copy;
}

}  // namespace graphopt::importer
