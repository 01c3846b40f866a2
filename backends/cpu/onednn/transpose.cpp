#include "cpu/onednn/kernel.h"
#include "cpu/select/layouts.h"
#include "ops/data_movement/movement.h"

// Transpose as a reorder, which reads or writes a region's layout directly.

namespace graphopt::cpu {
namespace {

std::vector<size_t> order_of(const Node& node) {
  return node.op().as<ops::Transpose>()->order(node.input(0)->type().rank());
}

std::optional<LayoutOffer> offer_onednn_transpose(const Node& node, Layout region,
                                                  const KernelContext& /*context*/) {
  constexpr size_t kHighestRank = 6;
  const ir::Type& result = node.output()->type();
  if (!node.op().is<ops::Transpose>() || region == Layout::Plain ||
      result.element() != ElementType::Float32 || result.rank() < 2 || result.rank() > kHighestRank ||
      result.byte_size() > INT32_MAX) {
    return std::nullopt;
  }
  const std::vector<size_t> order = order_of(node);
  const size_t last = order.size() - 1;

  // The Transpose starts a region if it moves the last axis to the channels, or if it reads a view, which is
  // always plain. Otherwise it ends one, unless the channels stay in place.
  const Node* producer = node.input(0)->producer();
  const bool begins = order[1] == last || (producer != nullptr && producer->op().traits().view);
  const LayoutOffer offer{{begins ? Layout::Plain : region},
                          {begins || order[1] == 1 ? region : Layout::Plain}};
  return fills_layout(node.input(0)->type(), offer.inputs[0]) && fills_layout(result, offer.outputs[0])
             ? std::optional(offer)
             : std::nullopt;
}

KernelPtr make_onednn_transpose(const Node& node, const KernelContext& context) {
  const std::vector<size_t> order = order_of(node);
  std::vector<int> destinations(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) destinations[order[axis]] = static_cast<int>(axis);
  const onednn::Descriptor source = onednn::describe(node.input(0)->type()).permute_axes(destinations);
  const onednn::Descriptor destination = onednn::describe(node.output()->type());
  if (source == destination) return target::make_view_kernel();

  auto kernel = std::make_unique<onednn::PrimitiveKernel>(context.workers);
  kernel->append_reorder(onednn::Argument::input(DNNL_ARG_SRC, source, 0),
                         onednn::Argument::output(destination));
  return kernel;
}

}  // namespace

const KernelDef kOneDnnTranspose{.offer = offer_onednn_transpose, .make = make_onednn_transpose};

}  // namespace graphopt::cpu
