#include "ir/fused.h"

#include <algorithm>

#include "base/fail.h"
#include "ir/inference.h"
#include "tensor/elements.h"

namespace graphopt::ir {

Fused::Fused(const OpPtr& head, size_t head_inputs, OpPtr step, size_t step_inputs, size_t running_input)
    : head_(head), main_(head), name_(text("{}+{}", head->name(), step->name())) {
  if (const auto* fused = head->as<Fused>()) {
    main_ = fused->main_;
    epilogue_ = fused->epilogue_;
  }
  if (!step->traits().elementwise && !step->traits().chainable) {
    fail(ErrorCode::InvalidModel, "{} is not elementwise, so it cannot be an epilogue step", step->name());
  }
  for (size_t i = 0; i < head_inputs; ++i) signature_.inputs.push_back(head->signature().input(i));
  for (size_t i = 0; i < step_inputs; ++i) signature_.inputs.push_back(step->signature().input(i).optional());
  signature_.max_outputs = step->signature().max_outputs;
  epilogue_.push_back({std::move(step), head_inputs, step_inputs, running_input});
}

ElementType Fused::result_type(size_t output, ElementType data) const {
  return epilogue_.back().result_type(head_->result_type(output, data));
}

void Fused::infer(Inference& inference) const {
  const EpilogueStep& last = epilogue_.back();
  const Fact running = std::move(infer_types(*head_, inference.inputs().first(last.first_input), 1).front());
  const std::vector<Fact> results =
      infer_types(*last.op, last.inputs(inference.inputs(), &running), inference.output_count());
  for (size_t i = 0; i < results.size(); ++i) {
    const Type& result = results[i].type;
    if (result.element() != last.result_type(running.type.element()))
      inference.reject("an epilogue cannot change the type");
    if (result.has_rank()) inference.set_dims(result.dims(), i);
  }
}

void Fused::compute(Inputs inputs, Outputs outputs) const {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) tensors.push_back(inputs[i]);
  const std::span<const Tensor> all = tensors;
  std::vector<Tensor> results = evaluate(*main_, all.first(main_input_count()), 1);
  for (const EpilogueStep& step : epilogue_)
    results =
        evaluate(*step.op, step.inputs(all, results[0]), &step == &epilogue_.back() ? outputs.size() : 1);
  for (size_t i = 0; i < outputs.size(); ++i) copy_elements(results[i], outputs[i]);
}

const Op& main_op(const Op& op) {
  const auto* fused = op.as<Fused>();
  return fused != nullptr ? *fused->main() : op;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

std::span<Value* const> main_inputs(const Node& node) {
  const auto* fused = node.op().as<Fused>();
  return fused != nullptr ? node.inputs().first(fused->main_input_count()) : node.inputs();
}

const Value* main_input(const Node& node, size_t index) {
  return index < main_inputs(node).size() ? node.input(index) : nullptr;
}

Type main_type(const Node& node) {
  const std::vector<const Fact*> facts = node.input_facts();
  return infer(main_op(node.op()), std::span(facts).first(main_inputs(node).size()), 1)[0].type;
}

bool has_chained_op(const Op& op) {
  return std::ranges::any_of(epilogue_of(op),
                             [](const EpilogueStep& step) { return step.op->traits().chainable; });
}

std::span<const EpilogueStep> epilogue_of(const Op& op) {
  const auto* fused = op.as<Fused>();
  return fused != nullptr ? fused->epilogue() : std::span<const EpilogueStep>{};
}

}  // namespace graphopt::ir
