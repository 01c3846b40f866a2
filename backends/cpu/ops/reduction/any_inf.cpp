#include <algorithm>
#include <cmath>

#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/reduction/reductions.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

class AnyInfKernel final : public target::OpaqueKernel {
 public:
  AnyInfKernel(const Node& node, Workers /*workers*/) : size_(element_count(node.input(0)->type().shape())) {
    info_.name = "loop:any_inf";
  }

  void run(const KernelCall& call) const override {
    const std::span<const float> elements(call.input<float>(0), size_);
    *call.output<bool>() =
        std::ranges::count_if(elements, [](float x) { return std::abs(x) == INFINITY; }) > 0;
  }

 private:
  size_t size_;
};

std::optional<LayoutOffer> offer_any_inf(const Node& node, Layout region, const KernelContext& /*context*/) {
  const bool fits = node.op().is<ops::AnyInf>() && region == Layout::Plain &&
                    node.input(0)->type().element() == ElementType::Float32;
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kAnyInf{.offer = offer_any_inf, .make = construct<AnyInfKernel>};

}  // namespace graphopt::cpu
