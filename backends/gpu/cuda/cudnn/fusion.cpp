#include "gpu/cuda/cudnn/fusion.h"

#include <span>

#include "gpu/cuda/library_call.h"
#include "ops/elementwise/activations.h"

namespace graphopt::cuda::cudnn {
namespace {

std::optional<Pointwise> activation_of(const ir::Op& op) {
  if (op.is<ops::Relu>()) return Pointwise{CUDNN_POINTWISE_RELU_FWD};
  if (op.is<ops::Sigmoid>()) return Pointwise{CUDNN_POINTWISE_SIGMOID_FWD};
  if (op.is<ops::Tanh>()) return Pointwise{CUDNN_POINTWISE_TANH_FWD};
  if (const auto* leaky = op.as<ops::LeakyRelu>())
    return Pointwise{
        CUDNN_POINTWISE_RELU_FWD, {}, {{CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, leaky->alpha}}};
  if (const auto* swish = op.as<ops::QuickGelu>())
    return Pointwise{CUDNN_POINTWISE_SWISH_FWD, {}, {{CUDNN_ATTR_POINTWISE_SWISH_BETA, swish->alpha}}};
  if (const auto* gelu = op.as<ops::Gelu>()) {
    const bool is_exact = gelu->approximate == ops::Gelu::Form::Erf;
    return Pointwise{is_exact ? CUDNN_POINTWISE_GELU_FWD : CUDNN_POINTWISE_GELU_APPROX_TANH_FWD};
  }
  return std::nullopt;
}

/// The precompiled engines compute relu(convolution + residual + bias), with or without the residual and the
/// Relu. They know that pattern only with the sums in this order.
void match_precompiled(Fusion& fusion, const Pointwise& residual) {
  std::span rest = std::span(fusion.steps).subspan(1);
  const bool has_residual = !rest.empty() && rest.front() == residual;
  if (has_residual) rest = rest.subspan(1);
  if (rest.size() > 1 || (rest.size() == 1 && rest.front() != Pointwise{CUDNN_POINTWISE_RELU_FWD})) return;

  fusion.engines = Engines::Precompiled;
  if (has_residual) {
    std::swap(fusion.steps[0], fusion.steps[1]);
    std::swap(fusion.inputs[0], fusion.inputs[1]);
  }
}

}  // namespace

std::optional<Fusion> fusion_of(const ir::Node& node, const Shape& result) {
  Fusion fusion{.engines = Engines::CompiledOnDemand};
  const std::optional<size_t> bias = bias_input(node);
  if (bias) {
    Shape per_channel(result.size(), 1);
    per_channel[1] = result[1];
    fusion.steps.push_back({CUDNN_POINTWISE_ADD, per_channel});
    fusion.inputs.push_back(*bias);
  }

  const Pointwise residual{CUDNN_POINTWISE_ADD, result};
  for (const ir::EpilogueStep& step : ir::epilogue_of(node.op())) {
    const std::optional<size_t> added = residual_input(step);
    if (added && node.input(*added)->dims() == node.output()->dims()) {
      fusion.steps.push_back(residual);
      fusion.inputs.push_back(*added);
    } else if (const std::optional<Pointwise> activation = activation_of(*step.op)) {
      fusion.steps.push_back(*activation);
    } else {
      return std::nullopt;
    }
  }
  if (fusion.steps.empty()) return std::nullopt;
  if (bias) match_precompiled(fusion, residual);
  return fusion;
}

}  // namespace graphopt::cuda::cudnn
