#include "ops/elementwise/elementwise.h"

#include "ops/common/axes.h"
#include "ops/elementwise/interpreter.h"

namespace graphopt::ops {

void infer_broadcast(Inference& inference) {
  Dims dims;
  for (const ir::Fact* input : inference.inputs()) {
    if (input != nullptr) dims = broadcast(dims, input->type.dims());
  }
  inference.set_dims(std::move(dims));
}

Formula FormulaOp::formula_for(std::span<const ElementType> types) const {
  return Formula::trace([&](Formula& formula) {
    SmallVector<Term, 3> inputs;
    for (const ElementType type : types)
      inputs.push_back(type == ElementType::Undefined ? Term() : formula.input(inputs.size(), type));
    return trace(inputs);
  });
}

void FormulaOp::compute(Inputs inputs, Outputs outputs) const {
  SmallVector<ElementType, 3> types;
  for (size_t i = 0; i < inputs.size(); ++i)
    types.push_back(inputs[i] ? inputs[i].type() : ElementType::Undefined);
  interpret(formula_for(types), inputs, outputs[0]);
}

}  // namespace graphopt::ops
