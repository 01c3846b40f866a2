#include "runtime/executor/graph_executor.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "compile/partitioner.h"
#include "compile/step_report.h"
#include "runtime/reports/profiler.h"
#include "target/host_executable.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

using ir::AnyValues;

template <class T>
std::vector<T> gather(const std::vector<T>& all, const std::vector<size_t>& slots) {
  std::vector<T> some;
  some.reserve(slots.size());
  for (const size_t slot : slots) some.push_back(all[slot]);
  return some;
}

/// Empty if the sizes depend on data.
BoundPlan plan_for_facts(const SubgraphExecutor& subgraph, const std::vector<ir::Fact>& inputs) {
  std::vector<Shape> shapes(inputs.size());
  std::vector<const Shape*> key(inputs.size());
  std::vector<Tensor> values(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].type.is_static() || (subgraph.decides_shape(i) && !inputs[i].is_known())) return {};
    key[i] = &(shapes[i] = inputs[i].type.shape());
    if (subgraph.decides_shape(i)) values[i] = inputs[i].known_tensor();
  }
  return subgraph.bound_plan_for({key, values});
}

AnyValues run_subgraph(const SubgraphExecutor& subgraph, const AnyValues& inputs, const RunContext& context) {
  std::vector<const Tensor*> tensors;
  tensors.reserve(inputs.size());
  for (const AnyValue& input : inputs) tensors.push_back(&input.tensor());
  std::vector<Tensor> results(subgraph.graph().outputs().size());
  try {
    subgraph.run(tensors, results, context);
  } catch (...) {
    rethrow_blaming_input();
  }
  return {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())};
}

}  // namespace

struct GraphExecutor::Part {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<size_t> last_read;

  // A subgraph,
  ir::Graph graph;
  std::optional<SubgraphExecutor> subgraph;

  // or else a dynamic node.
  const ir::Node* node = nullptr;
  std::vector<std::unique_ptr<GraphExecutor>> bodies;
};

class GraphExecutor::Bodies final : public ir::BodyRunner {
 public:
  Bodies(const Part& part, const RunContext& context) : part_(part), context_(context) {}

  AnyValues run(size_t body, AnyValues inputs) override {
    target::before_step(context_.options);
    return part_.bodies[body]->run(std::move(inputs), context_);
  }

 private:
  const Part& part_;
  const RunContext& context_;
};

GraphExecutor::GraphExecutor(const ir::Graph& graph, const CompileContext& context) {
  if (compiler::fits_one_plan(graph)) {
    whole_ = std::make_unique<SubgraphExecutor>(graph, std::vector<bool>(graph.inputs().size()), context);
    return;
  }
  std::unordered_map<const ir::Value*, size_t> numbers{{nullptr, 0}};
  const auto number = [&](const auto& values) {
    std::vector<size_t> slots;
    for (const ir::Value* value : values) {
      const auto [entry, is_new] = numbers.emplace(value, slots_.size());
      if (is_new) slots_.push_back(value);
      slots.push_back(entry->second);
    }
    return slots;
  };
  number(graph.inputs());
  for (compiler::Partition& partition : compiler::partition_graph(graph)) {
    Part& part = parts_.emplace_back();
    if (partition.is_subgraph) {
      part.inputs = number(partition.inputs);
      part.outputs = number(partition.outputs);
      part.graph = compiler::extract_subgraph(partition);
      part.subgraph.emplace(part.graph, std::move(partition.decides_shape), context);
    } else {
      part.node = partition.nodes[0];
      part.inputs = number(part.node->inputs());
      part.outputs = number(part.node->outputs());
      for (const auto& body : ir::bodies_of(part.node->op()))
        part.bodies.push_back(std::make_unique<GraphExecutor>(*body, context));
    }
  }
  for (const ir::Output& output : graph.outputs()) results_.push_back(number(std::span(&output.value, 1))[0]);
  for (const ir::Value* value : slots_)
    constants_.emplace_back(value != nullptr && value->constant() ? value->constant()->pinned_tensor()
                                                                  : Tensor());

  std::vector<Part*> last_users(slots_.size());
  std::vector<bool> is_unshared(slots_.size());
  for (Part& part : parts_) {
    for (const size_t slot : part.inputs) last_users[slot] = &part;
    for (const size_t slot : part.outputs) {
      last_users[slot] = &part;
      is_unshared[slot] = part.subgraph.has_value();
    }
  }
  for (const size_t slot : results_) {
    last_users[slot] = nullptr;
    is_unshared_.push_back(is_unshared[slot]);
    is_unshared[slot] = false;
  }
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (last_users[slot] != nullptr) last_users[slot]->last_read.push_back(slot);
  }
}

GraphExecutor::~GraphExecutor() = default;

AnyValues GraphExecutor::run(AnyValues inputs, const RunContext& context) const {
  if (whole_) return run_subgraph(*whole_, inputs, context);
  AnyValues values = constants_;
  std::ranges::move(inputs, values.begin() + 1);
  for (const Part& part : parts_) {
    target::before_step(context.options);
    const AnyValues arguments = gather(values, part.inputs);
    AnyValues results =
        part.subgraph ? run_subgraph(*part.subgraph, arguments, context) : run_node(part, arguments, context);
    for (size_t i = 0; i < part.outputs.size(); ++i) values[part.outputs[i]] = std::move(results[i]);
    for (const size_t slot : part.last_read) values[slot] = {};
  }
  return gather(values, results_);
}

AnyValues GraphExecutor::run_node(const Part& part, const AnyValues& inputs, const RunContext& context) {
  const ir::Node& node = *part.node;
  const Stopwatch stopwatch;
  const double traced = context.trace != nullptr ? context.trace->milliseconds() : 0;
  AnyValues results;
  try {
    if (const auto* op = dynamic_cast<const ir::ValueOp*>(&node.op())) {
      Bodies bodies(part, context);
      results = op->run(inputs, bodies);
    } else {
      std::vector<Tensor> tensors;
      tensors.reserve(inputs.size());
      for (const AnyValue& input : inputs) tensors.push_back(input.has_value() ? input.tensor() : Tensor());
      for (Tensor& result : ir::evaluate(node.op(), tensors, node.outputs().size()))
        results.emplace_back(std::move(result));
    }
  } catch (...) {
    rethrow_blaming_input(describe(node));
  }
  if (context.trace != nullptr) {
    const double in_bodies = context.trace->milliseconds() - traced;
    context.trace->add(&part, 0, compiler::report_on_dynamic(node), stopwatch.milliseconds() - in_bodies);
  }
  return results;
}

Preview GraphExecutor::preview(compiler::ShapeKey shapes) const {
  if (whole_) return {{whole_->bound_plan_for({shapes})}};
  std::vector<ir::Fact> facts;
  facts.reserve(slots_.size());
  for (const ir::Value* value : slots_) facts.push_back(value != nullptr ? value->fact() : ir::Fact());
  for (size_t i = 0; i < shapes.size(); ++i) {
    ir::Type& type = facts[i + 1].type;
    if (type.is_tensor()) type = {type.element(), ir::to_dims(*shapes[i])};
  }
  Preview preview;
  for (const Part& part : parts_) {
    if (!part.subgraph) {
      preview.push_back({.node = part.node});
    } else if (const BoundPlan bound = plan_for_facts(*part.subgraph, gather(facts, part.inputs));
               bound.compiled) {
      preview.push_back({bound});
      for (size_t i = 0; i < part.outputs.size(); ++i)
        facts[part.outputs[i]] = bound.binding->fact(*bound.compiled->plan().graph.outputs()[i].value);
    } else {
      preview.push_back({.deferred = &part.graph});
    }
  }
  return preview;
}

size_t GraphExecutor::cached_plans() const {
  size_t most = whole_ ? whole_->cached_plans() : 0;
  for (const Part& part : parts_) {
    if (part.subgraph) most = std::max(most, part.subgraph->cached_plans());
    for (const auto& body : part.bodies) most = std::max(most, body->cached_plans());
  }
  return most;
}

}  // namespace graphopt::runtime
