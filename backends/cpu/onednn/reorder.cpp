#include "cpu/onednn/kernel.h"
#include "cpu/select/layouts.h"
#include "ops/quantization/quantization.h"

namespace graphopt::cpu {
namespace {

std::optional<LayoutOffer> offer_reorder(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (region != region_of(node)) return std::nullopt;
  return LayoutOffer{{node.input(0)->type().layout()}, {node.output()->type().layout()}};
}

KernelPtr make_reorder(const Node& node, const KernelContext& context) {
  const ir::Type& from = node.input(0)->type();
  const ir::Type& to = node.output()->type();
  if (is_plain_in_memory(from, from.layout()) && is_plain_in_memory(to, to.layout()))
    return target::make_view_kernel();
  if (ops::is_8bit(from.element())) return kTranspose.make(node, context);

  auto kernel = std::make_unique<onednn::PrimitiveKernel>(context.workers);
  kernel->append_reorder(onednn::Argument::input(DNNL_ARG_SRC, onednn::describe(from), 0),
                         onednn::Argument::output(onednn::describe(to)));
  return kernel;
}

}  // namespace

const KernelDef kReorder{.offer = offer_reorder, .make = make_reorder};

}  // namespace graphopt::cpu
