#include <algorithm>
#include <cmath>

#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/normalization/normalization.h"
#include "tensor/elements.h"

// Chains of float32 functions of one or two values, and BatchNormalization, in any layout.

namespace graphopt::cpu {
namespace {

class ElementwiseKernel final : public target::Kernel {
 public:
  ElementwiseKernel(PointwiseLoop loop, const Node& node, Workers workers)
      : loop_(std::move(loop)), threads_(workers.threads()) {
    info_ = loop_.info("vector:elementwise", node);
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    return loop_.phase(operands, threads_);
  }

 private:
  PointwiseLoop loop_;
  int threads_;
};

bool is_fixed_batch_norm(const Node& node) {
  return node.op().is<ops::BatchNormalization>() &&
         std::ranges::all_of(node.inputs().subspan(1),
                             [](const ir::Value* input) { return input->constant() != nullptr; });
}

PointwiseLoop loop_of_batch_norm(const Node& node) {
  std::vector<Tensor> statistics(1);
  for (const ir::Value* input : node.inputs().subspan(1)) statistics.push_back(input->constant()->tensor());
  const auto& op = *node.op().as<ops::BatchNormalization>();
  const ops::ChannelAffine affine = op.as_affine(ir::Inputs(statistics));
  const auto per_channel = [&](const std::vector<double>& values) {
    Shape shape(node.output()->type().rank(), 1);
    shape[1] = std::ssize(values);
    return PointwiseLoop::Operand{.own = make_tensor(ElementType::Float32, shape, values)};
  };
  using enum Function::Kind;
  if (affine.has_small_shift() && node.exactness != ir::Exactness::Full) {
    return {{{.input = 0}, per_channel(affine.scale), per_channel(affine.shift)}, {{{Mul}, 1}, {{Add}, 2}}};
  }
  const auto statistic = [&](size_t input) { return read_elements<double>(statistics[input]); };
  std::vector<double> deviations = statistic(4);
  for (double& deviation : deviations) deviation = std::sqrt(deviation + op.epsilon);
  return {{{.input = 0},
           per_channel(statistic(3)),
           per_channel(deviations),
           per_channel(statistic(1)),
           per_channel(statistic(2))},
          {{{Sub}, 1}, {{Div}, 2}, {{Mul}, 3}, {{Add}, 4}}};
}

/// The inputs that are read element by element.
std::vector<size_t> operand_inputs(const std::vector<PointwiseStep>& steps) {
  std::vector<size_t> inputs{0};
  for (const PointwiseStep& step : steps) {
    if (step.function.is_binary()) inputs.push_back(step.operand);
  }
  return inputs;
}

KernelPtr make_elementwise(const Node& node, const KernelContext& context) {
  return std::make_unique<ElementwiseKernel>(
      is_fixed_batch_norm(node) ? loop_of_batch_norm(node) : *PointwiseLoop::of(node), node, context.workers);
}

std::optional<LayoutOffer> offer_elementwise(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  const ir::Type& result = node.output()->type();
  if (result.element() != ElementType::Float32 || !fills_layout(result, region)) return std::nullopt;
  if (is_fixed_batch_norm(node)) return offer_through(node, region);
  const auto steps = all_steps(node);
  return steps ? offer_broadcasting(node, region, operand_inputs(*steps)) : std::nullopt;
}

}  // namespace

const KernelDef kElementwise{.offer = offer_elementwise, .make = make_elementwise, .takes_free_sizes = true};

}  // namespace graphopt::cpu
