#include "cpu/microkernels/bf16/cast.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/elementwise/cast.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

class CastKernel final : public target::OpaqueKernel {
 public:
  CastKernel(const Node& node, Workers workers)
      : narrows_(node.output()->type().element() == ElementType::BFloat16),
        size_(element_count(node.output()->type().shape())),
        workers_(workers) {
    info_.name = "vector:bfloat16";
  }

  void run(const KernelCall& call) const override {
    workers_.split(size_, 4 * kElementsPerThread, [&](size_t begin, size_t end) {
      narrows_
          ? narrow_to_bfloat16(call.input<float>(0) + begin, call.output<uint16_t>() + begin, end - begin)
          : widen_from_bfloat16(call.input<uint16_t>(0) + begin, call.output<float>() + begin, end - begin);
    });
  }

 private:
  bool narrows_;
  size_t size_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_bfloat16_cast(const Node& node, Layout region,
                                               const KernelContext& /*context*/) {
  if (!node.op().is<ops::Cast>()) return std::nullopt;
  const auto converts = [&](const ir::Type& wide, const ir::Type& narrow) {
    return wide.element() == ElementType::Float32 && narrow.element() == ElementType::BFloat16 &&
           fills_layout(narrow, region);
  };
  const ir::Type& from = node.input(0)->type();
  const ir::Type& to = node.output()->type();
  return converts(from, to) || converts(to, from) ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kBFloat16Cast{.offer = offer_bfloat16_cast, .make = construct<CastKernel>};

}  // namespace graphopt::cpu
