#include <algorithm>

#include "cpu/ops/common/tile_fusion.h"
#include "cpu/ops/conv/depthwise.h"
#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/ops/pooling/tileable_pooling.h"
#include "cpu/select/layouts.h"
#include "cpu/select/selector.h"
#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/elementwise/arithmetic.h"

// Two main ops in one step: a squeeze-and-excitation gate and a convolution, or two ops that run tile by
// tile. The passes propose these once the layouts are chosen.

namespace graphopt::cpu {
namespace {

/// A node's two main ops.
struct ChainedParts {
  explicit ChainedParts(const Node& node)
      : region(node.output()->type().layout()), parts(ir::decompose(node, ir::Parts::MainOps)) {}

  bool is_pair() const { return region != Layout::Plain && parts.nodes().size() == 2; }
  const Node& head() const { return parts.nodes().front(); }
  const Node& tail() const { return parts.nodes().back(); }

  /// It numbers its inputs as the node does.
  std::optional<Convolution> tail_convolution() const {
    auto convolution = convolution_of(tail(), region);
    if (!convolution) return std::nullopt;
    for (size_t& input : convolution->prepacked_inputs) input += head().inputs().size();
    if (convolution->residual) *convolution->residual += head().inputs().size();
    return convolution;
  }

  /// Whether that kernel would be selected for a part on its own.
  bool gets(const Node& part, const KernelDef& kernel, const KernelContext& context) const {
    const auto best = context.selector->select(part, region);
    return best && best->kernel == &kernel;
  }

  /// Reports name the step after the algorithm of its larger part.
  KernelPtr labelled(KernelPtr kernel, const Node& part, const KernelContext& context) const {
    const Candidate best = *context.selector->select(part, region);
    kernel->label(best.kernel->algorithm, best.reason);
    return kernel;
  }

  Layout region;
  ir::Graph parts;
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

/// Whether `gate` is one factor for each channel of each image, and both are in the region's layout.
bool is_gate_for(const ir::Value& gate, const ir::Value& image, Layout region) {
  if (image.type().layout() != region || gate.type().layout() != region) return false;
  ir::Dims dims(image.type().rank(), 1);
  std::copy_n(image.dims().begin(), 2, dims.begin());
  return gate.dims() == dims;
}

struct GatedConv : ChainedParts {
  explicit GatedConv(const Node& node) : ChainedParts(node) {
    if (!is_pair() || !head().op().is<ops::Mul>()) return;
    convolution = tail_convolution();
    for (const size_t i : {0, 1}) {
      if (convolution && is_gate_for(*node.input(i), *node.input(1 - i), region)) gate = i;
    }
  }

  std::optional<Convolution> convolution;
  std::optional<size_t> gate;  ///< The node's input that is one.
};

std::optional<LayoutOffer> offer_gated_conv(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  if (!is_chained_in(node, region) || !main_op(node.op()).is<ops::Mul>()) return std::nullopt;
  const GatedConv chain(node);
  const auto& convolution = chain.convolution;
  const bool fits =
      chain.gate && convolution->taps() == 1 && convolution->groups == 1 && convolution->input.block > 1;
  return fits ? std::optional(offer_as_laid_out(node)) : std::nullopt;
}

/// Scaling the weights must be less work than scaling the image.
bool is_gated_conv_profitable(const Node& node, const KernelContext& context) {
  const GatedConv chain(node);
  const Images& output = chain.convolution->output;
  return output.pixels() >= 3 * output.channels / 2 && chain.gets(chain.tail(), kImplicitGemm, context);
}

KernelPtr make_gated_conv(const Node& node, const KernelContext& context) {
  const GatedConv chain(node);
  return chain.labelled(make_gated_implicit_gemm(*chain.convolution, 1 - *chain.gate, *chain.gate, context),
                        chain.tail(), context);
}

/// It has a producer only if fuse_tiles() can take the pair.
struct TiledPair : ChainedParts {
  TiledPair(const Node& node, double block_scale) : ChainedParts(node) {
    if (is_pair()) consumer = tileable_tail();
    if (consumer) producer = tileable_head(block_scale);
  }

  std::unique_ptr<Tileable> tileable_head(double block_scale) const {
    const auto convolution = as_implicit_gemm(head(), region);
    if (!convolution) return tileable_pooling(head(), region);
    if (convolution->residual || convolution->slopes) return nullptr;
    if (!convolution->mixes_groups()) return std::make_unique<ImplicitGemm>(*convolution, block_scale);
    return convolution->is_depthwise() ? tileable_depthwise(*convolution_of(head(), region)) : nullptr;
  }

  std::unique_ptr<Tileable> tileable_tail() const {
    const auto convolution = tail_convolution();
    if (!convolution) return tileable_pooling(tail(), region);
    return convolution->is_depthwise() && !convolution->residual ? tileable_depthwise(*convolution) : nullptr;
  }

  std::unique_ptr<Tileable> producer;
  std::unique_ptr<Tileable> consumer;
};

std::optional<LayoutOffer> offer_tile_fusion(const Node& node, Layout region, const KernelContext& context) {
  if (!is_chained_in(node, region)) return std::nullopt;
  const TiledPair pair(node, context.block_scale);
  if (!pair.producer) return std::nullopt;
  const Layout read = pair.producer->description().typical.input.block == 1 ? Layout::Plain : region;
  return node.input(0)->type().layout() == read ? std::optional(offer_as_laid_out(node)) : std::nullopt;
}

/// Only for the pairs on which it has been measured to gain.
bool is_tile_fusion_profitable(const Node& node, const KernelContext& context) {
  const TiledPair pair(node, context.block_scale);
  const Sliding& first = pair.producer->description().typical;
  if (is_signal(first) && first.output.width > 1) return false;  // Its one row would be one tile.
  return pair.producer->description().name == kImplicitGemm.algorithm &&
         pair.gets(pair.head(), kImplicitGemm, context) && pair.gets(pair.tail(), kDepthwise, context) &&
         tile_fusion_pays(*pair.producer, *pair.consumer, context.workers.threads());
}

KernelPtr make_tile_fusion(const Node& node, const KernelContext& context) {
  TiledPair pair(node, context.block_scale);
  KernelPtr kernel = fuse_tiles(std::move(pair.producer), std::move(pair.consumer), context);
  return pair.labelled(std::move(kernel), pair.head(), context);
}

}  // namespace

const KernelDef kGatedConv{.offer = offer_gated_conv,
                           .make = make_gated_conv,
                           .is_profitable = is_gated_conv_profitable,
                           .takes_free_sizes = true};
const KernelDef kTileFusion{.offer = offer_tile_fusion,
                            .make = make_tile_fusion,
                            .is_profitable = is_tile_fusion_profitable,
                            .takes_free_sizes = true};

}  // namespace graphopt::cpu
