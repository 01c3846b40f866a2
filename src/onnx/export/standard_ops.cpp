#include "onnx/export/standard_ops.h"

#include <numbers>

#include "ir/composite.h"
#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/math.h"
#include "ops/image/resize.h"
#include "ops/matmul/matmul.h"
#include "ops/normalization/normalization.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::exporter {
namespace {

using ir::Builder;
using ir::Node;
using ir::Value;
using ir::Values;

/// Only the exporter has this op: the importer makes it a LayerNormalization.
struct InstanceNormalization : ops::Definition<InstanceNormalization> {
  static constexpr std::string_view kName = "InstanceNormalization";
  float epsilon;

  explicit InstanceNormalization(float small = 1e-5F) : epsilon(small) {}
  ir::Fields fields() { return {{"epsilon", epsilon}}; }
  static ir::Signature describe() { return {.inputs = {ir::kReals, ir::kReals, ir::kReals}}; }
  void infer(ir::Inference& inference) const override { inference.set_dims(inference.dims(0)); }
  void compute(ir::Inputs /*inputs*/, ir::Outputs /*outputs*/) const override {
    fail(ErrorCode::Internal, "an op that is only written was run");
  }
};

Value* times(Builder& build, Value* value, double factor) {
  return factor == 1 ? value : build.add(ops::Mul(), {value, build.scalar_like(value, factor)});
}

Value* quick_gelu(Builder& build, const Node& node, const Values& inputs) {
  Value* gate = build.add(ops::Sigmoid(), {times(build, inputs[0], node.op().as<ops::QuickGelu>()->alpha)});
  return build.add(ops::Mul(), {inputs[0], gate});
}

Value* gelu(Builder& build, const Node& node, const Values& inputs) {
  Value* x = inputs[0];
  Value* gate = nullptr;
  if (node.op().as<ops::Gelu>()->approximate == ops::Gelu::Form::Erf) {
    gate = build.add(ops::Erf(), {build.add(ops::Div(), {x, build.scalar_like(x, std::numbers::sqrt2)})});
  } else {
    Value* cube = build.add(ops::Pow(), {x, build.scalar_like(x, 3)});
    Value* sum = build.add(ops::Add(), {x, times(build, cube, 0.044715)});
    gate = build.add(ops::Tanh(), {times(build, sum, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)});
  }
  return times(build, build.add(ops::Mul(), {x, build.add(ops::Add(), {gate, build.scalar_like(x, 1)})}),
               0.5);
}

/// Runtimes want parameters with just the shape of what is normalized.
bool is_usual_layer_norm(const Node& node) {
  const ir::Dims& dims = node.input(0)->dims();
  const size_t axis = ops::resolve_axis(node.op().as<ops::LayerNormalization>()->axis, dims.size());
  return std::ranges::all_of(node.inputs().subspan(1), [&](const Value* parameter) {
    return parameter == nullptr || parameter->dims() == ir::Dims(dims.begin() + axis, dims.end());
  });
}

Value* layer_norm(Builder& build, const Node& node, const Values& inputs) {
  const auto& norm = *node.op().as<ops::LayerNormalization>();
  Value* x = inputs[0];
  const size_t rank = x->type().rank();
  const auto is_per_channel = [&](const Value* parameter) {
    return parameter != nullptr && parameter->constant() && parameter->type().rank() + 1 == rank &&
           parameter->dims()[0] == x->dims()[1] && product(parameter->dims()) == x->dims()[1];
  };
  if (ops::resolve_axis(norm.axis, rank) == 2 && is_per_channel(inputs[1]) && is_per_channel(node.input(2))) {
    const auto list = [&](size_t i) {
      return build.constant(inputs[i]->constant()->tensor().reshaped({x->dims()[1].value()}));
    };
    return build.add(InstanceNormalization(norm.epsilon), {x, list(1), list(2)});
  }
  Value* mean = build.add(ops::named("ReduceMean"), {x, build.list(ops::axes_from(norm.axis, rank))});
  ops::RmsNormalization rest;
  rest.axis = norm.axis;
  rest.epsilon = norm.epsilon;
  Value* scaled = rest.decompose(build, {build.add(ops::Sub(), {x, mean}), inputs[1]});
  return node.input(2) != nullptr ? build.add(ops::Add(), {scaled, inputs[2]}) : scaled;
}

/// Before opset 11, nearest meant rounding down where an axis grows, and up where it shrinks.
Value* old_resize(Builder& build, const Node& node, const Values& inputs) {
  ops::Resize resize = *node.op().as<ops::Resize>();
  const auto rounding = [&](ops::Resize::Rounding way, Value* x, Value* scales) {
    resize.rounding = way;
    return build.add(resize, {x, nullptr, scales});
  };
  Value* scales = inputs[2];
  const bool only_grows =
      scales->constant() && std::ranges::all_of(read_elements<double>(scales->constant()->tensor()),
                                                [](double scale) { return scale >= 1; });
  if (only_grows || resize.mode != ops::Resize::Mode::Nearest)
    return rounding(ops::Resize::Rounding::Down, inputs[0], scales);
  Value* one = build.scalar_like(scales, 1);
  Value* shrunk = rounding(ops::Resize::Rounding::Up, inputs[0], build.add(ops::Min(), {scales, one}));
  return rounding(ops::Resize::Rounding::Down, shrunk, build.add(ops::Max(), {scales, one}));
}

/// The input that a MatMul adds first, if Gemm can take it as its third.
std::optional<size_t> gemm_addend(const Node& node) {
  const auto* fused = node.op().as<ir::Fused>();
  if (fused == nullptr || !fused->main()->is<ops::MatMul, ops::Gemm>() || fused->main_input_count() != 2)
    return std::nullopt;
  const ir::EpilogueStep& step = fused->epilogue().front();
  const size_t addend = step.first_input + 1 - step.running_input;
  const bool fits = step.op->is<ops::Add>() && node.input(0)->type().rank() == 2 &&
                    node.input(1)->type().rank() == 2 && is_floating(node.output()->type().element());
  return fits ? std::optional(addend) : std::nullopt;
}

Value* gemm(Builder& build, const Node& node, const Values& inputs) {
  const auto* stated = main_op(node.op()).as<ops::Gemm>();
  ops::Gemm product = stated != nullptr ? *stated : ops::Gemm();
  product.beta = 1;
  Value* result = build.add(product, {inputs[0], inputs[1], inputs[*gemm_addend(node)]});
  for (const ir::EpilogueStep& step : epilogue_of(node.op()).subspan(1))
    result = build.add(step.op, step.inputs<Value*>(inputs, result));
  return result;
}

using Decomposition = Value* (*)(Builder&, const Node&, const Values&);

Decomposition decomposition_of(const Node& node, int64_t opset) {
  const ir::Op& op = node.op();
  if (op.is<ops::QuickGelu>()) return quick_gelu;
  if (op.is<ops::Gelu>() && opset < kOpsetOfGelu) return gelu;
  if (op.is<ops::LayerNormalization>() && node.outputs().size() == 1 && node.output()->type().has_rank() &&
      (opset < kOpsetOfLayerNorm || !is_usual_layer_norm(node)))
    return layer_norm;
  if (op.is<ops::Resize>() && op.as<ops::Resize>()->rounding == ops::Resize::Rounding::Legacy)
    return old_resize;
  return gemm_addend(node) ? gemm : nullptr;
}

}  // namespace

std::optional<ir::Graph> in_standard_ops(const Node& node, int64_t opset) {
  if (const Decomposition decompose = decomposition_of(node, opset)) {
    return ir::on_inputs_of(
        node, [&](Builder& build, const Values& inputs) { return Values{decompose(build, node, inputs)}; });
  }
  return has_parts(node.op()) ? std::optional(ir::decompose(node)) : std::nullopt;
}

}  // namespace graphopt::exporter
