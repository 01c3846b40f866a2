#include "target/kernel.h"

#include "base/fail.h"

namespace graphopt::target {
namespace {

class View final : public Kernel {
 public:
  View() { info_ = {.name = "view", .is_view = true}; }

  void run(const KernelCall& /*call*/) const override {
    fail(ErrorCode::Internal, "a view has nothing to run");
  }
};

}  // namespace

KernelPtr make_view_kernel() { return std::make_unique<View>(); }

}  // namespace graphopt::target
