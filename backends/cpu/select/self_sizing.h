#pragma once

#include "cpu/select/registry.h"
#include "target/self_sizing_kernel.h"

// The kernels of ops that size their own results have rows in kernels.def like all others. They run between
// plans, so an offer can rest only on attributes and element types.

namespace graphopt::cpu {

using target::SelfSizingKernel;
using target::TaskRunner;

/// The KernelDef of a SelfSizingKernel with a constructor (node) and a static `bool accepts(node)`.
template <class Kernel>
constexpr KernelDef define_self_sizing() {
  return {.offer =
              [](const Node& node, Layout /*region*/, const KernelContext& /*context*/) {
                return Kernel::accepts(node) ? std::optional(LayoutOffer()) : std::nullopt;
              },
          .make = [](const Node& node, const KernelContext& /*context*/) -> KernelPtr {
            return std::make_unique<Kernel>(node);
          },
          .takes_free_sizes = true};
}

/// The first kernel that makes an offer, or else the reference kernel.
KernelPtr select_self_sizing(const Node& node, const KernelContext& context);

}  // namespace graphopt::cpu
