#include "cpu/ops/common/finite_guard.h"

#include <algorithm>
#include <atomic>

#include "cpu/microkernels/f32/outliers.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu {
namespace {

class FiniteGuard final : public target::Kernel {
 public:
  FiniteGuard(KernelPtr fast, std::vector<size_t> inputs, KernelPtr fallback, Workers workers)
      : fast_(std::move(fast)),
        fallback_(std::move(fallback)),
        inputs_(std::move(inputs)),
        workers_(workers) {
    const target::KernelInfo& other = fallback_->info();
    info_ = fast_->info();
    const auto keep_common = [](std::vector<size_t>& own, const std::vector<size_t>& others) {
      std::erase_if(own, [&](size_t input) { return std::ranges::count(others, input) == 0; });
    };
    keep_common(info_.prepacked_inputs, other.prepacked_inputs);
    keep_common(info_.overwritable_inputs, other.overwritable_inputs);
    info_.strided_inputs.clear();
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    std::optional<BoundKernel> fast = fast_->bind(operands);
    std::optional<BoundKernel> fallback = fallback_->bind(operands);
    if (!fast || !fallback) return std::nullopt;
    const auto is_finite = std::make_shared<std::atomic<bool>>();
    BoundKernel bound = Phase{.tasks = 0, .begin = [=](const KernelCall& /*call*/) {
                                *is_finite = true;
                                return false;
                              }};
    for (const size_t input : inputs_) {
      const size_t bytes = operands.input(input).byte_size();
      bound.then(split(bytes / sizeof(float), streaming_microseconds(bytes), workers_.threads(),
                       [=](const KernelCall& call, size_t begin, size_t end) {
                         if (!are_finite(call.input<float>(input) + begin, end - begin)) *is_finite = false;
                       }));
    }
    bound.multiply_adds = fast->multiply_adds;
    fast->only_if([=](const KernelCall& /*call*/) { return is_finite->load(); });
    fallback->only_if([=](const KernelCall& /*call*/) { return !*is_finite; });
    bound.then(*std::move(fast)).then(*std::move(fallback));
    return bound;
  }

 private:
  KernelPtr fast_;
  KernelPtr fallback_;
  std::vector<size_t> inputs_;
  Workers workers_;
};

}  // namespace

KernelPtr guard_finite(KernelPtr fast, std::vector<size_t> inputs, KernelPtr fallback, Workers workers) {
  return std::make_unique<FiniteGuard>(std::move(fast), std::move(inputs), std::move(fallback), workers);
}

std::vector<size_t> varying_inputs(const Node& node) {
  std::vector<size_t> inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!is_fixed(node.input(i)) && node.input(i)->type().element() == ElementType::Float32)
      inputs.push_back(i);
  }
  return inputs;
}

}  // namespace graphopt::cpu
