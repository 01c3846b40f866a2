#include "cpu/onednn/epilogue_tail.h"

#include <algorithm>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu::onednn {
namespace {

class TailedKernel final : public target::Kernel {
 public:
  TailedKernel(KernelPtr head, PointwiseLoop tail, const ir::Type& result, Workers workers)
      : head_(std::move(head)),
        tail_(std::move(tail)),
        size_(result.byte_size() / sizeof(float)),
        workers_(workers) {
    info_ = head_->info();
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    std::optional<BoundKernel> bound = head_->bind(operands);
    if (!bound) return std::nullopt;
    bound->then(
        split(size_, streaming_microseconds(2 * size_ * sizeof(float)), workers_.threads(),
              [this](const KernelCall& call, size_t begin, size_t end) { tail_.run(call, begin, end); }));
    return bound;
  }

 private:
  KernelPtr head_;
  PointwiseLoop tail_;
  size_t size_;
  Workers workers_;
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

KernelPtr with_tail(KernelPtr kernel, const Node& node, std::vector<PointwiseStep> steps, Workers workers) {
  if (steps.empty()) return kernel;
  const ir::Type& result = node.output()->type();
  return std::make_unique<TailedKernel>(
      std::move(kernel), PointwiseLoop::over(node, {.type = result, .is_result = true}, std::move(steps)),
      result, workers);
}

}  // namespace graphopt::cpu::onednn
