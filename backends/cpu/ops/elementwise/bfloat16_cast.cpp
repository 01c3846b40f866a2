#include "cpu/microkernels/bf16/cast.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/elementwise/cast.h"

namespace graphopt::cpu {
namespace {

class CastKernel final : public target::Kernel {
 public:
  CastKernel(const Node& node, Workers workers)
      : narrows_(node.output()->type().element() == ElementType::BFloat16), threads_(workers.threads()) {
    info_.name = "vector:bfloat16";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t size = product(operands.output().dims()).value();
    return split(
        size, streaming_microseconds(size * (sizeof(float) + sizeof(uint16_t))), threads_,
        [this](const KernelCall& call, size_t begin, size_t end) { cast(call, begin, end - begin); });
  }

 private:
  void cast(const KernelCall& call, size_t first, size_t count) const {
    narrows_ ? narrow_to_bfloat16(call.input<float>(0) + first, call.output<uint16_t>() + first, count)
             : widen_from_bfloat16(call.input<uint16_t>(0) + first, call.output<float>() + first, count);
  }

  bool narrows_;
  int threads_;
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

const KernelDef kBFloat16Cast{
    .offer = offer_bfloat16_cast, .make = construct<CastKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
