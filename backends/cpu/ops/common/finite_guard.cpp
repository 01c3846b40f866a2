#include "cpu/ops/common/finite_guard.h"

#include <algorithm>
#include <atomic>

#include "cpu/microkernels/f32/outliers.h"
#include "cpu/select/layouts.h"

namespace graphopt::cpu {
namespace {

class FiniteGuard final : public target::Kernel {
 public:
  FiniteGuard(KernelPtr fast, std::vector<GuardedInput> inputs, KernelPtr fallback, Workers workers)
      : fast_(std::move(fast)),
        fallback_(std::move(fallback)),
        inputs_(std::move(inputs)),
        workers_(workers) {
    const target::KernelInfo& other = fallback_->info();
    info_ = fast_->info();
    info_.scratch_bytes = std::max(info_.scratch_bytes, other.scratch_bytes);
    const auto keep_common = [](std::vector<size_t>& own, const std::vector<size_t>& others) {
      std::erase_if(own, [&](size_t input) { return std::ranges::count(others, input) == 0; });
    };
    keep_common(info_.prepacked_inputs, other.prepacked_inputs);
    keep_common(info_.overwritable_inputs, other.overwritable_inputs);
  }

  std::unique_ptr<target::KernelState> make_state() const override { return fast_->make_state(); }

  void run(const KernelCall& call) const override {
    std::atomic<bool> is_finite = true;
    for (const GuardedInput& guarded : inputs_) {
      workers_.split(guarded.floats, 4 * kElementsPerThread, [&](size_t begin, size_t end) {
        if (!are_finite(call.input<float>(guarded.input) + begin, end - begin)) is_finite = false;
      });
    }
    (is_finite ? fast_ : fallback_)->run(call);
  }

 private:
  KernelPtr fast_;
  KernelPtr fallback_;
  std::vector<GuardedInput> inputs_;
  Workers workers_;
};

}  // namespace

KernelPtr guard_finite(KernelPtr fast, std::vector<GuardedInput> inputs, KernelPtr fallback,
                       Workers workers) {
  return std::make_unique<FiniteGuard>(std::move(fast), std::move(inputs), std::move(fallback), workers);
}

std::vector<GuardedInput> varying_inputs(const Node& node) {
  std::vector<GuardedInput> inputs;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!is_fixed(node.input(i)) && node.input(i)->type().element() == ElementType::Float32)
      inputs.push_back({i, node.input(i)->type().byte_size() / sizeof(float)});
  }
  return inputs;
}

}  // namespace graphopt::cpu
