#include <algorithm>

#include "cpu/ops/conv/conv_depthwise.h"
#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/select/layouts.h"
#include "cpu/select/selector.h"
#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/elementwise/arithmetic.h"

// A convolution that is fused with the node before it: a squeeze-and-excitation gate, or another convolution.
// The passes propose these once the layouts are chosen.

namespace graphopt::cpu {
namespace {

/// Whether `gate` is one factor for each channel of each image, and both are in the region's layout.
bool is_gate_for(const ir::Value& gate, const ir::Value& image, Layout region) {
  if (image.type().layout() != region || gate.type().layout() != region) return false;
  ir::Dims dims(image.type().rank(), 1);
  std::copy_n(image.dims().begin(), 2, dims.begin());
  return gate.dims() == dims;
}

/// A node's two main ops. The convolutions number their inputs as the node does.
struct ChainedConv {
  explicit ChainedConv(const Node& node)
      : region(node.output()->type().layout()), parts(ir::decompose(node, ir::Parts::MainOps)) {
    if (region != Layout::Plain && parts.nodes().size() == 2) second = convolution_of(tail(), region);
    if (!second) return;
    for (size_t& input : second->prepacked_inputs) input += head().inputs().size();
    if (second->residual) *second->residual += head().inputs().size();
    first = as_implicit_gemm(head(), region);
    for (const size_t i : {0, 1}) {
      if (head().op().is<ops::Mul>() && is_gate_for(*node.input(i), *node.input(1 - i), region)) gate = i;
    }
  }

  const Node& head() const { return parts.nodes().front(); }
  const Node& tail() const { return parts.nodes().back(); }

  /// Whether that kernel would be selected for a part on its own.
  bool gets(const Node& part, const KernelDef& kernel, const KernelContext& context) const {
    const auto best = context.selector->select(part, region);
    return best && best->kernel == &kernel;
  }

  /// Reports name the step after the part that is an implicit GEMM.
  KernelPtr labelled(KernelPtr kernel, const Node& part, const KernelContext& context) const {
    kernel->label(kImplicitGemm.algorithm, context.selector->select(part, region)->reason);
    return kernel;
  }

  Layout region;
  ir::Graph parts;
  std::optional<Convolution> first;
  std::optional<size_t> gate;  ///< The node's input that is one.
  std::optional<Convolution> second;
};

bool is_chained_in(const Node& node, Layout region) {
  return ir::has_chained_op(node.op()) && region == node.output()->type().layout();
}

/// The node keeps the layouts that it has.
LayoutOffer offer_as_laid_out(const Node& node) {
  LayoutOffer offer{.outputs = {node.output()->type().layout()}};
  for (const ir::Value* input : node.inputs())
    offer.inputs.push_back(input != nullptr ? input->type().layout() : Layout::Plain);
  return offer;
}

std::optional<LayoutOffer> offer_gated_conv(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  if (!is_chained_in(node, region) || !main_op(node.op()).is<ops::Mul>()) return std::nullopt;
  const auto [layout, parts, first, gate, second] = ChainedConv(node);
  const bool fits = gate && second->taps() == 1 && second->groups == 1 && second->input.block > 1;
  return fits ? std::optional(offer_as_laid_out(node)) : std::nullopt;
}

/// Scaling the weights must be less work than scaling the image.
bool is_gated_conv_profitable(const Node& node, const KernelContext& context) {
  const ChainedConv chain(node);
  const Images& output = chain.second->output;
  return output.pixels() >= 3 * output.channels / 2 && chain.gets(chain.tail(), kImplicitGemm, context);
}

KernelPtr make_gated_conv(const Node& node, const KernelContext& context) {
  const ChainedConv chain(node);
  return chain.labelled(make_gated_implicit_gemm(*chain.second, 1 - *chain.gate, *chain.gate, context),
                        chain.tail(), context);
}

std::optional<LayoutOffer> offer_conv_depthwise(const Node& node, Layout region,
                                                const KernelContext& /*context*/) {
  if (!is_chained_in(node, region)) return std::nullopt;
  const auto [layout, parts, first, gate, second] = ChainedConv(node);
  // The heights differ for a 1-D signal, which only the implicit GEMM treats as a column.
  const bool fits = first && second->is_depthwise() && first->output.height == second->input.height &&
                    !first->residual && !first->slopes && !first->mixes_groups() && !second->residual &&
                    node.input(0)->type().layout() == (first->input.block == 1 ? Layout::Plain : region);
  return fits ? std::optional(offer_as_laid_out(node)) : std::nullopt;
}

bool is_conv_depthwise_profitable(const Node& node, const KernelContext& context) {
  const ChainedConv chain(node);
  return chain.gets(chain.head(), kImplicitGemm, context) && chain.gets(chain.tail(), kDepthwise, context) &&
         conv_depthwise_pays(*chain.first, *chain.second, context.workers);
}

KernelPtr make_conv_depthwise_kernel(const Node& node, const KernelContext& context) {
  const ChainedConv chain(node);
  return chain.labelled(make_conv_depthwise(*chain.first, *chain.second, context), chain.head(), context);
}

}  // namespace

const KernelDef kGatedConv{
    .offer = offer_gated_conv, .make = make_gated_conv, .is_profitable = is_gated_conv_profitable};
const KernelDef kConvDepthwise{.offer = offer_conv_depthwise,
                               .make = make_conv_depthwise_kernel,
                               .is_profitable = is_conv_depthwise_profitable};

}  // namespace graphopt::cpu
