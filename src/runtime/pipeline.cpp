#include "runtime/pipeline.h"

#include <algorithm>
#include <unordered_map>

#include "base/stopwatch.h"
#include "runtime/profile.h"
#include "runtime/stages.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

using ir::AnyValues;

/// For a node that no plan holds.
StepReport describe_single(const ir::Node& node) {
  StepReport report = report_on(node);
  report.is_reference = dynamic_cast<const ir::ValueOp*>(&node.op()) == nullptr;
  report.kernel = report.is_reference ? "reference" : "control";
  return report;
}

template <class T>
std::vector<T> gather(const std::vector<T>& all, const std::vector<size_t>& slots) {
  std::vector<T> some;
  some.reserve(slots.size());
  for (const size_t slot : slots) some.push_back(all[slot]);
  return some;
}

/// Null if the plan depends on data.
SpecializationPtr foresee_plan(const Segment& segment, const std::vector<ir::Fact>& inputs) {
  std::vector<Shape> shapes(inputs.size());
  std::vector<const Shape*> key;
  std::vector<Tensor> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].type.is_static() || (segment.is_bound()[i] && !inputs[i].is_known())) return nullptr;
    key.push_back(&(shapes[i] = inputs[i].type.shape()));
    if (segment.is_bound()[i]) bound.push_back(inputs[i].known_tensor());
  }
  return segment.specialization(key, bound);
}

void add_plan(Forecast& forecast, SpecializationPtr plan) {
  for (ArenaBlock block : plan->executor.plan().arena) {
    block.first_step += forecast.steps.size();
    block.last_step += forecast.steps.size();
    forecast.arena.push_back(block);
  }
  for (const Step& step : plan->executor.plan().steps) forecast.steps.push_back(describe(step));
  forecast.plans.push_back(std::move(plan));
}

}  // namespace

struct Pipeline::Part {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<size_t> last_read;

  // A segment,
  ir::Graph graph;
  std::optional<Segment> segment;

  // or else a node.
  const ir::Node* node = nullptr;
  std::vector<std::unique_ptr<Pipeline>> bodies;
};

class Pipeline::Bodies final : public ir::BodyRunner {
 public:
  Bodies(const Part& part, const RunContext& context) : part_(part), context_(context) {}

  AnyValues run(size_t body, AnyValues inputs) override {
    before_step(context_.options);
    return part_.bodies[body]->run(std::move(inputs), context_);
  }

 private:
  const Part& part_;
  const RunContext& context_;
};

Pipeline::Pipeline(const ir::Graph& graph, const Compiler& compiler) : graph_(graph) {
  if (is_one_segment(graph)) {
    whole_ = std::make_unique<Segment>(graph, std::vector<bool>(graph.inputs().size()), compiler);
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
  for (Stage& stage : cut_into_stages(graph)) {
    Part& part = parts_.emplace_back();
    if (stage.is_segment) {
      part.inputs = number(stage.inputs);
      part.outputs = number(stage.outputs);
      part.graph = graph_of(stage);
      part.segment.emplace(part.graph, std::move(stage.is_bound), compiler);
    } else {
      part.node = stage.nodes[0];
      part.inputs = number(part.node->inputs());
      part.outputs = number(part.node->outputs());
      for (const auto& body : ir::bodies_of(part.node->op()))
        part.bodies.push_back(std::make_unique<Pipeline>(*body, compiler));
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
      is_unshared[slot] = part.segment.has_value();
    }
  }
  for (const size_t slot : results_) {
    last_users[slot] = nullptr;
    is_fresh_.push_back(is_unshared[slot]);
    is_unshared[slot] = false;
  }
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (last_users[slot] != nullptr) last_users[slot]->last_read.push_back(slot);
  }
}

Pipeline::~Pipeline() = default;

AnyValues Pipeline::run(AnyValues inputs, const RunContext& context) const {
  if (whole_) return run_segment(*whole_, inputs, graph_.outputs().size(), context);
  AnyValues values = constants_;
  std::ranges::move(inputs, values.begin() + 1);
  for (const Part& part : parts_) {
    before_step(context.options);
    const AnyValues arguments = gather(values, part.inputs);
    AnyValues results = part.segment ? run_segment(*part.segment, arguments, part.outputs.size(), context)
                                     : run_node(part, arguments, context);
    for (size_t i = 0; i < part.outputs.size(); ++i) values[part.outputs[i]] = std::move(results[i]);
    for (const size_t slot : part.last_read) values[slot] = {};
  }
  return gather(values, results_);
}

AnyValues Pipeline::run_segment(const Segment& segment, const AnyValues& inputs, size_t outputs,
                                const RunContext& context) {
  std::vector<const Tensor*> tensors;
  tensors.reserve(inputs.size());
  for (const AnyValue& input : inputs) tensors.push_back(&input.tensor());
  std::vector<Tensor> results(outputs);
  try {
    segment.run(*segment.specialization(tensors), tensors, results, context);
  } catch (...) {
    rethrow_blaming_input();
  }
  return {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())};
}

AnyValues Pipeline::run_node(const Part& part, const AnyValues& inputs, const RunContext& context) {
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
    context.trace->add(&part, 0, describe_single(node), stopwatch.milliseconds() - in_bodies);
  }
  return results;
}

Forecast Pipeline::foresee(compiler::ShapeKey shapes) const {
  Forecast forecast;
  if (whole_) {
    add_plan(forecast, whole_->specialization(shapes));
    return forecast;
  }
  std::vector<ir::Fact> facts;
  facts.reserve(slots_.size());
  for (const ir::Value* value : slots_) facts.push_back(value != nullptr ? value->fact() : ir::Fact());
  for (size_t i = 0; i < shapes.size(); ++i) {
    ir::Type& type = facts[i + 1].type;
    if (type.is_tensor()) type = {type.element(), ir::to_dims(*shapes[i])};
  }
  for (const Part& part : parts_) {
    if (!part.segment) {
      forecast.steps.push_back(describe_single(*part.node));
    } else if (const SpecializationPtr plan = foresee_plan(*part.segment, gather(facts, part.inputs))) {
      add_plan(forecast, plan);
      for (size_t i = 0; i < part.outputs.size(); ++i)
        facts[part.outputs[i]] = plan->executor.plan().graph.outputs()[i].value->fact();
    } else {
      for (const ir::Node& node : part.graph.nodes())
        forecast.steps.emplace_back(report_on(node)).kernel = "deferred";
    }
  }
  return forecast;
}

size_t Pipeline::cached_plans() const {
  size_t most = whole_ ? whole_->cached_plans() : 0;
  for (const Part& part : parts_) {
    if (part.segment) most = std::max(most, part.segment->cached_plans());
    for (const auto& body : part.bodies) most = std::max(most, body->cached_plans());
  }
  return most;
}

}  // namespace graphopt::runtime
