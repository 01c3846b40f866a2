#include "cpu/select/self_sizing.h"

#include "reference/backend.h"

namespace graphopt::cpu {

KernelPtr select_self_sizing(const Node& node, const KernelContext& context) {
  if (const auto found = kernels_by_op().find(node.op().name()); found != kernels_by_op().end()) {
    for (const KernelDef* kernel : found->second) {
      // The fallback converts within a plan.
      if (kernel != &kFallback && kernel->offer(node, Layout::Plain, context))
        return kernel->make(node, context);
    }
  }
  return reference::lower(node);
}

}  // namespace graphopt::cpu
