#include "ops/elementwise/elementwise.h"

#include "ops/common/axes.h"

namespace graphopt::ops {

void infer_broadcast(Inference& inference) {
  Dims dims;
  for (const ir::Fact* input : inference.inputs()) {
    if (input != nullptr) dims = broadcast(dims, input->type.dims());
  }
  inference.set_dims(std::move(dims));
}

}  // namespace graphopt::ops
