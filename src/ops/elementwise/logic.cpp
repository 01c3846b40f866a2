#include "ops/elementwise/logic.h"

#include "ir/assumptions.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"

namespace graphopt::ops {

// PyTorch exports the -1 of expand() with Equal and Where, so they are followed symbolically.

void Equal::infer(Inference& inference) const {
  infer_broadcast(inference);
  combine_contents(inference, [](const Dim& a, const Dim& b) -> std::optional<Dim> {
    if (a == b) return 1;
    // Exporters compare Expand's sizes with -1.
    return a.differs_from(b) || (b == -1 && ir::assume_at_least(a, 0)) ? std::optional<Dim>(0) : std::nullopt;
  });
}

void Where::infer(Inference& inference) const {
  infer_broadcast(inference);
  const auto is_like_condition = [&](const ir::Fact* input) {
    return input->contents && input->type.dims() == inference.dims(0);
  };
  if (!std::ranges::all_of(inference.inputs(), is_like_condition)) return;
  const auto conditions = inference.ints(0);
  if (!conditions) return;
  Dims chosen;
  for (const int64_t condition : *conditions)
    chosen.push_back((*inference.inputs()[condition != 0 ? 1 : 2]->contents)[chosen.size()]);
  inference.set_contents(std::move(chosen));
}

void Equal::compute(Inputs inputs, Outputs outputs) const {
  if (inputs[0].type() != ElementType::String) return Comparison::compute(inputs, outputs);
  const Tensor a = expanded(inputs[0], outputs[0].shape());
  const Tensor b = expanded(inputs[1], outputs[0].shape());
  for (size_t i = 0; i < a.size(); ++i)
    outputs[0].data<bool>()[i] = a.data<std::string>()[i] == b.data<std::string>()[i];
}

void Where::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = outputs[0].shape();
  const auto conditions = read_elements<int64_t>(expanded(inputs[0], shape));
  const Tensor chosen = expanded(inputs[1], shape);
  const Tensor otherwise = expanded(inputs[2], shape);
  for (size_t i = 0; i < conditions.size(); ++i)
    copy_elements(conditions[i] != 0 ? chosen : otherwise, i, outputs[0], i);
}

void add_logic_ops(Registry& registry) {
  registry.add<Equal, Less, LessOrEqual, Greater, GreaterOrEqual, And, Or, Xor, Not, Where, IsNaN, IsInf>();
}

}  // namespace graphopt::ops
