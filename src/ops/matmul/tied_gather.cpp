#include "ops/matmul/tied_gather.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/registry.h"

namespace graphopt::ops {

void TiedGather::infer(Inference& inference) const {
  inference.require_rank(1, 2);
  Dims dims = inference.dims(0);
  dims.push_back(inference.dims(1)[transpose_b ? 1 : 0]);
  inference.set_dims(std::move(dims));
}

ir::Value* TiedGather::decompose(ir::Builder& build, const ir::Values& inputs) const {
  ir::Value* picked =
      build.add(named("Gather", {{"axis", int64_t{transpose_b ? 0 : 1}}}), {inputs[1], inputs[0]});
  if (transpose_b) return picked;
  Ints order = first_integers(static_cast<int64_t>(picked->type().rank()));
  std::ranges::rotate(order, order.begin() + 1);
  return build.add(named("Transpose", {{"perm", order}}), {picked});
}

void add_tied_gather_ops(Registry& registry) { registry.add<TiedGather>(); }

}  // namespace graphopt::ops
