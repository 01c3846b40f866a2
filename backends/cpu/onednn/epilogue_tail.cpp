#include "cpu/onednn/epilogue_tail.h"

#include <algorithm>

#include "cpu/ops/elementwise/pointwise_loop.h"

namespace graphopt::cpu::onednn {
namespace {

class TailedKernel final : public target::Kernel {
 public:
  TailedKernel(KernelPtr head, PointwiseLoop tail, Workers workers)
      : head_(std::move(head)), tail_(std::move(tail)), threads_(workers.threads()) {
    info_ = head_->info();
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    std::optional<BoundKernel> bound = head_->bind(operands);
    if (bound) bound->then(tail_.phase(operands, threads_));
    return bound;
  }

 private:
  KernelPtr head_;
  PointwiseLoop tail_;
  int threads_;
};

}  // namespace

std::vector<PointwiseStep> cut_tail(const Node& node, std::vector<PointwiseStep>& steps) {
  if (node.output()->type().element() != ElementType::Float32) return {};
  const auto first = std::ranges::find_if(steps, [](const PointwiseStep& step) {
    using enum Function::Kind;
    const Function::Kind kind = step.function.kind;
    return kind != Add && kind != Sub && kind != Mul && kind != Div;
  });
  std::vector<PointwiseStep> tail(first, steps.end());
  steps.erase(first, steps.end());
  return tail;
}

KernelPtr with_tail(KernelPtr kernel, std::vector<PointwiseStep> steps, Workers workers) {
  if (steps.empty()) return kernel;
  return std::make_unique<TailedKernel>(std::move(kernel),
                                        PointwiseLoop::over({.is_result = true}, std::move(steps)), workers);
}

}  // namespace graphopt::cpu::onednn
