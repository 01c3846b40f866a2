#include "runtime/executor/graph_executor.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "compile/partitioner.h"
#include "compile/step_report.h"
#include "ir/new_results.h"
#include "runtime/reports/profiler.h"
#include "target/host_executable.h"
#include "target/self_sizing_kernel.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

using ir::RunValue;
using ir::RunValues;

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
  const ir::ValueOp* value_op = nullptr;
  std::unique_ptr<const target::SelfSizingKernel> kernel;
  size_t first_body = 0;

  bool gives_new_tensor(size_t output, std::span<const std::unique_ptr<GraphExecutor>> bodies) const {
    if (subgraph || kernel) return true;
    const auto* op = dynamic_cast<const ir::GivesNewResults*>(value_op);
    return op != nullptr && op->is_new(output, inputs.size(), [&](size_t body, size_t result) {
      return bodies[first_body + body]->is_unshared(result);
    });
  }
};

/// The values of one run. A body keeps its state from one iteration to the next, so that little is allocated.
class GraphExecutor::RunState final : private ir::BodyRunner {
 public:
  RunState(const GraphExecutor& executor, const RunContext& context)
      : executor_(executor),
        context_(context),
        computed_(executor.slots_.size()),
        bodies_(executor.bodies_.size()) {}

  RunValues& run_graph(std::span<const RunValue> inputs) {
    results_.clear();
    if (executor_.whole_) {
      tensors_.clear();
      for (const RunValue& input : inputs) tensors_.push_back(&input.tensor());
      for (Tensor& output : run_subgraph(*executor_.whole_)) results_.emplace_back(std::move(output));
      return results_;
    }
    inputs_ = inputs;
    for (const Part& part : executor_.parts_) {
      part.subgraph ? run_subgraph(part) : run_node(part);
      for (const size_t slot : part.last_read) computed_[slot] = {};
    }
    for (const Result& result : executor_.results_)
      results_.push_back(result.takes_slot ? std::exchange(computed_[result.slot], {})
                                           : RunValue(value(result.slot)));
    return results_;
  }

 private:
  const RunValue& value(size_t slot) const {
    if (slot > 0 && slot <= inputs_.size()) return inputs_[slot - 1];
    return executor_.constants_[slot].is_tensor() ? executor_.constants_[slot] : computed_[slot];
  }

  /// On tensors_.
  std::span<Tensor> run_subgraph(const SubgraphExecutor& subgraph) {
    outputs_.clear();
    outputs_.resize(subgraph.graph().outputs().size());
    try {
      subgraph.run(tensors_, outputs_, context_);
    } catch (...) {
      rethrow_blaming_input();
    }
    return outputs_;
  }

  void run_subgraph(const Part& part) {
    tensors_.clear();
    for (const size_t slot : part.inputs) tensors_.push_back(&value(slot).tensor());
    const std::span<Tensor> outputs = run_subgraph(*part.subgraph);
    for (size_t i = 0; i < outputs.size(); ++i) computed_[part.outputs[i]] = std::move(outputs[i]);
  }

  void run_node(const Part& part) {
    target::before_step(context_.options);
    if (context_.trace == nullptr) return evaluate(part);
    const Stopwatch stopwatch;
    const double traced = context_.trace->milliseconds();
    evaluate(part);
    const double in_bodies = context_.trace->milliseconds() - traced;
    context_.trace->add(&part, 0, compiler::report_on_dynamic(*part.node, part.kernel.get()),
                        stopwatch.milliseconds() - in_bodies);
  }

  void evaluate(const Part& part) {
    try {
      part.value_op != nullptr ? evaluate_on_values(part) : evaluate_on_tensors(part);
    } catch (...) {
      rethrow_blaming_input(describe(*part.node));
    }
  }

  void evaluate_on_values(const Part& part) {
    for (const size_t slot : part.inputs) arguments_.push_back(value(slot));
    first_body_ = part.first_body;
    RunValues results = part.value_op->run(arguments_, *this);
    arguments_.clear();
    if (latest_body_ != nullptr) std::exchange(latest_body_, nullptr)->results_.clear();
    for (size_t i = 0; i < part.outputs.size(); ++i) computed_[part.outputs[i]] = std::move(results[i]);
  }

  void evaluate_on_tensors(const Part& part) {
    std::vector<Tensor> tensors;
    tensors.reserve(part.inputs.size());
    for (const size_t slot : part.inputs)
      tensors.push_back(value(slot).has_value() ? value(slot).tensor() : Tensor());
    const ir::Op& op = part.node->op();
    std::vector<Tensor> results = part.kernel ? target::evaluate(*part.kernel, op, std::move(tensors),
                                                                 part.outputs.size(), executor_.threads_)
                                              : ir::evaluate(op, tensors, part.outputs.size());
    for (size_t i = 0; i < part.outputs.size(); ++i) computed_[part.outputs[i]] = std::move(results[i]);
  }

  std::span<RunValue> run(size_t body, std::span<const RunValue> inputs) override {
    target::before_step(context_.options);
    std::unique_ptr<RunState>& state = bodies_[first_body_ + body];
    if (!state) state = std::make_unique<RunState>(*executor_.bodies_[first_body_ + body], context_);
    latest_body_ = state.get();
    return state->run_graph(inputs);
  }

  const GraphExecutor& executor_;
  const RunContext& context_;
  std::span<const RunValue> inputs_;
  RunValues computed_;  // For each slot.
  RunValues results_;
  std::vector<std::unique_ptr<RunState>> bodies_;

  // Of the current partition.
  std::vector<const Tensor*> tensors_;
  std::vector<Tensor> outputs_;
  RunValues arguments_;
  size_t first_body_ = 0;
  RunState* latest_body_ = nullptr;
};

GraphExecutor::GraphExecutor(const ir::Graph& graph, const CompileContext& context)
    : threads_(context.backend.threads()) {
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
      part.value_op = dynamic_cast<const ir::ValueOp*>(&part.node->op());
      part.kernel = target::lower_self_sizing(*part.node, context.backend);
      part.first_body = bodies_.size();
      for (const auto& body : ir::bodies_of(part.node->op()))
        bodies_.push_back(std::make_unique<GraphExecutor>(*body, context));
    }
  }
  for (const ir::Output& output : graph.outputs())
    results_.push_back({number(std::span(&output.value, 1))[0]});
  for (const ir::Value* value : slots_)
    constants_.emplace_back(value != nullptr && value->constant() ? value->constant()->pinned_tensor()
                                                                  : Tensor());

  std::vector<Part*> last_users(slots_.size());
  std::vector<bool> is_unshared(slots_.size());
  for (Part& part : parts_) {
    for (const size_t slot : part.inputs) last_users[slot] = &part;
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      last_users[part.outputs[i]] = &part;
      is_unshared[part.outputs[i]] = part.gives_new_tensor(i, bodies_);
    }
  }
  for (Result& result : results_) {
    result.is_unshared = is_unshared[result.slot];
    is_unshared[result.slot] = false;
  }
  for (Result& result : std::views::reverse(results_)) {
    const bool is_last = std::exchange(last_users[result.slot], nullptr) != nullptr;
    result.takes_slot = is_last && slots_[result.slot]->producer() != nullptr;
  }
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (last_users[slot] != nullptr) last_users[slot]->last_read.push_back(slot);
  }
}

GraphExecutor::~GraphExecutor() = default;

RunValues GraphExecutor::run(std::span<const RunValue> inputs, const RunContext& context) const {
  RunState state(*this, context);
  return std::move(state.run_graph(inputs));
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
      preview.push_back({.node = part.node, .kernel = part.kernel.get()});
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

void GraphExecutor::for_each_subgraph(absl::FunctionRef<void(const SubgraphExecutor&)> visit) const {
  if (whole_) visit(*whole_);
  for (const Part& part : parts_) {
    if (part.subgraph) visit(*part.subgraph);
  }
  for (const auto& body : bodies_) body->for_each_subgraph(visit);
}

size_t GraphExecutor::cached_plans() const {
  size_t most = 0;
  for_each_subgraph(
      [&](const SubgraphExecutor& subgraph) { most = std::max(most, subgraph.cached_plans()); });
  return most;
}

}  // namespace graphopt::runtime
