#include "ops/fused/composites.h"

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/elementwise/math.h"
#include "ops/matmul/matmul.h"
#include "ops/normalization/normalization.h"
#include "ops/registry.h"
#include "ops/shape/identity.h"
#include "tensor/elements.h"

namespace graphopt::ops {

using ir::Builder;
using ir::Value;
using ir::Values;

Value* TransposedMatMul::decompose(Builder& build, const Values& inputs) const {
  const auto factor = [&](Value* stored, bool is_transposed) {
    return is_transposed ? build.add(Transpose::of_matrices(stored->type().rank()), {stored}) : stored;
  };
  return build.add(MatMul(), {factor(inputs[0], transpose_a), factor(inputs[1], transpose_b)});
}

Value* RmsNormalization::decompose(Builder& build, const Values& inputs) const {
  Value* x = inputs[0];
  Value* axes = build.list(axes_from(axis, x->type().rank()));
  Value* mean = build.add(named("ReduceMean"), {build.add(Mul(), {x, x}), axes});
  Value* root = build.add(Sqrt(), {build.add(Add(), {mean, build.scalar_like(x, epsilon)})});
  Value* normalized = build.add(Div(), {x, root});
  const ir::ConstantPtr& scale = inputs[1]->constant();
  const bool is_one = scale && scale->type().rank() == 0 && read_scalar<double>(scale->tensor()) == 1;
  return is_one ? normalized : build.add(Mul(), {normalized, inputs[1]});
}

Value* EmbedLayerNormalization::decompose(Builder& build, const Values& inputs) const {
  Value* sum = nullptr;
  for (size_t i = kFirstTable; i < inputs.size(); i += 2) {
    if (inputs[i] == nullptr) continue;
    const bool is_table = i + 1 < inputs.size() && inputs[i + 1] != nullptr;
    Value* term = is_table ? build.add(Gather(), {inputs[i], inputs[i + 1]}) : inputs[i];
    sum = sum != nullptr ? build.add(Add(), {sum, term}) : term;
  }
  LayerNormalization norm;
  norm.epsilon = epsilon;
  return build.add(norm, {sum, inputs[0], inputs[1]});
}

Value* AnyInf::decompose(Builder& build, const Values& inputs) const {
  Value* flags = build.add(Cast(ElementType::Float32), {build.add(IsInf(), {inputs[0]})});
  Value* count = build.add(named("ReduceSum", {{"keepdims", int64_t{keep_dims ? 1 : 0}}}), {flags});
  return build.add(Greater(), {count, build.scalar_like(count, 0)});
}

void add_compound_ops(Registry& registry) {
  registry.add<TransposedMatMul, RmsNormalization, EmbedLayerNormalization, AnyInf>();
}

}  // namespace graphopt::ops
