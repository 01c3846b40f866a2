#include "cpu/onednn/kernel.h"
#include "cpu/select/layouts.h"
#include "ops/quantization/quantization.h"

namespace graphopt::cpu {

KernelPtr lower_reorder(const Node& node, Workers workers) {
  const ir::Type& from = node.input(0)->type();
  const ir::Type& to = node.output()->type();
  if (is_plain_in_memory(from, from.layout()) && is_plain_in_memory(to, to.layout()))
    return target::make_view_kernel();
  if (ops::is_8bit(from.element())) return kTranspose.lower(node, workers);

  auto kernel = std::make_unique<onednn::PrimitiveKernel>(workers);
  kernel->append_reorder(onednn::Argument::input(DNNL_ARG_SRC, onednn::describe(from), 0),
                         onednn::Argument::output(onednn::describe(to)));
  return kernel;
}

}  // namespace graphopt::cpu
