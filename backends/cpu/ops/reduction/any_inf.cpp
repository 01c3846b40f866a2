#include <algorithm>
#include <atomic>
#include <cmath>

#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/reduction/reductions.h"

namespace graphopt::cpu {
namespace {

class AnyInfKernel final : public target::Kernel {
 public:
  AnyInfKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "loop:any_inf";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t bytes = operands.input(0).byte_size();
    Phase phase = split(bytes / sizeof(float), streaming_microseconds(bytes), threads_, search);
    phase.begin = [](const KernelCall& call) {
      *call.output<bool>() = false;
      return true;
    };
    return phase;
  }

 private:
  static void search(const KernelCall& call, size_t begin, size_t end) {
    const std::span<const float> elements(call.input<float>(0) + begin, end - begin);
    if (std::ranges::count_if(elements, [](float x) { return std::abs(x) == INFINITY; }) > 0)
      std::atomic_ref(*call.output<bool>()).store(true, std::memory_order_relaxed);
  }

  int threads_;
};

std::optional<LayoutOffer> offer_any_inf(const Node& node, Layout region, const KernelContext& /*context*/) {
  const bool fits = node.op().is<ops::AnyInf>() && region == Layout::Plain &&
                    node.input(0)->type().element() == ElementType::Float32;
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kAnyInf{.offer = offer_any_inf, .make = construct<AnyInfKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
