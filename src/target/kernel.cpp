#include "target/kernel.h"

namespace graphopt::target {
namespace {

class IdleKernel final : public Kernel {
 public:
  explicit IdleKernel(KernelInfo info) { info_ = std::move(info); }

  std::optional<BoundKernel> bind(const Operands& /*operands*/) const override { return BoundKernel(); }
};

}  // namespace

KernelPtr make_view_kernel() {
  return std::make_unique<IdleKernel>(KernelInfo{.name = "view", .is_view = true});
}

KernelPtr make_empty_kernel() { return std::make_unique<IdleKernel>(KernelInfo{.name = "empty"}); }

}  // namespace graphopt::target
