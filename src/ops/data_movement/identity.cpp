#include "ops/data_movement/identity.h"

#include <algorithm>

#include "ops/registry.h"

namespace graphopt::ops {

Signature Dropout::describe() { return {.inputs = {kData}, .max_outputs = 2}; }

ElementType Dropout::result_type(size_t output, ElementType data) const {
  return output == 0 ? data : ElementType::Bool;
}

void Dropout::infer(Inference& inference) const {
  for (size_t i = 0; i < inference.output_count(); ++i) inference.set_dims(inference.dims(0), i);
}

void Dropout::compute(Inputs inputs, Outputs outputs) const {
  copy_elements(inputs[0], outputs[0]);
  if (outputs.size() > 1) std::fill_n(outputs[1].data<bool>(), outputs[1].size(), true);
}

void add_identity_ops(Registry& registry) { registry.add<Identity, Reorder, Memcpy, Dropout>(); }

}  // namespace graphopt::ops
