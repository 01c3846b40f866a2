#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"

// Chains of float32 functions of one or two values, in any layout.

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

/// The inputs that are read element by element.
std::vector<size_t> operand_inputs(const std::vector<PointwiseStep>& steps) {
  std::vector<size_t> inputs{0};
  for (const PointwiseStep& step : steps) {
    if (step.function.is_binary()) inputs.push_back(step.operand);
  }
  return inputs;
}

KernelPtr make_elementwise(const Node& node, const KernelContext& context) {
  return std::make_unique<ElementwiseKernel>(*PointwiseLoop::of(node), node, context.workers);
}

std::optional<LayoutOffer> offer_elementwise(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  const ir::Type& result = node.output()->type();
  if (result.element() != ElementType::Float32 || !fills_layout(result, region)) return std::nullopt;
  const auto steps = all_steps(node);
  return steps ? offer_broadcasting(node, region, operand_inputs(*steps)) : std::nullopt;
}

}  // namespace

const KernelDef kElementwise{.offer = offer_elementwise, .make = make_elementwise, .takes_free_sizes = true};

}  // namespace graphopt::cpu
