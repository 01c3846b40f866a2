#include "cpu/select/chains.h"

#include "cpu/ops/conv/conv_gemm.h"
#include "cpu/ops/conv/expand_depthwise.h"
#include "cpu/ops/conv/implicit_gemm.h"
#include "cpu/select/layouts.h"
#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/conv/conv.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/arithmetic.h"

namespace graphopt::cpu {
namespace {

/// A factor for each channel of each image, whose memory is that of the region.
bool is_gate_for(const ir::Value& gate, const ir::Value& image, Layout region) {
  if (image.type().layout() != region || gate.type().layout() != region) return false;
  ir::Dims dims(image.type().rank(), 1);
  std::copy_n(image.dims().begin(), 2, dims.begin());
  return gate.dims() == dims;
}

/// A node's two stages, as convolutions that count their inputs as the node does.
struct Chain {
  explicit Chain(const Node& node)
      : region(node.output()->type().layout()), stages(ir::decompose(node, ir::Parts::MainOps)) {
    if (region != Layout::Plain && stages.nodes().size() == 2) second = convolution_of(tail(), region);
    if (!second) return;
    for (size_t& input : second->prepacked_inputs) input += head().inputs().size();
    if (second->addend) *second->addend += head().inputs().size();
    first = lowerable(head(), region);
    for (const size_t i : {0, 1}) {
      if (head().op().is<ops::Mul>() && is_gate_for(*node.input(i), *node.input(1 - i), region)) gate = i;
    }
  }

  const Node& head() const { return stages.nodes().front(); }
  const Node& tail() const { return stages.nodes().back(); }

  Layout region;
  ir::Graph stages;
  std::optional<Convolution> first;
  std::optional<size_t> gate;
  std::optional<Convolution> second;
};

/// A product with constant weights, then a Split of its columns.
struct SplitProduct {
  SplitProduct(const Node& node, const KernelChooser& chooser) {
    const ir::Graph stages = ir::decompose(node, ir::Parts::MainOps);
    const Node& head = stages.nodes().front();
    const size_t rank = head.output()->type().rank();
    const auto choice = chooser.choose(head, Layout::Plain);
    if (stages.nodes().size() != 2 || !choice || choice->algorithm != &kLowering ||
        ops::resolve_axis(stages.nodes().back().op().as<ops::Split>()->axis, rank) != rank - 1)
      return;
    schedule_scale = choice->block_scale;
    reason = choice->reason;
    product = lowerable(head, Layout::Plain);
    for (const ir::Value* output : node.outputs()) product->parts.push_back(output->dims().back().value());
    if (product->addend || product->slopes || std::ranges::count(product->parts, 0) > 0) product.reset();
  }

  std::optional<Convolution> product;
  double schedule_scale = 1;
  std::string_view reason;
};

bool ends_in_split(const Node& node) { return epilogue_of(node.op()).back().op->is<ops::Split>(); }

}  // namespace

bool is_chain(const Node& node) {
  return std::ranges::any_of(epilogue_of(node.op()), [](const ir::EpilogueStep& step) {
    return step.op->is<ops::Conv, ops::Split>();
  });
}

bool runs_chain(const Node& node, const KernelChooser& chooser, Workers workers) {
  if (ends_in_split(node)) return SplitProduct(node, chooser).product.has_value();
  const Chain chain(node);
  const auto gets = [&](const Node& stage, const Algorithm& algorithm) {
    const auto choice = chooser.choose(stage, chain.region);
    return choice && choice->algorithm == &algorithm;
  };
  const auto& [region, stages, first, gate, second] = chain;
  if (gate) {
    // Scaling the weights must be less work than scaling the image.
    return second->taps() == 1 && second->groups == 1 && second->input.block > 1 &&
           second->output.pixels() >= 3 * second->output.channels / 2 && gets(chain.tail(), kLowering);
  }
  // A signal of one row stands upright for the first stage, but not for the second.
  return first && first->output.height == second->input.height && !first->addend && !first->slopes &&
         !first->mixes_groups() && !second->addend && gets(chain.head(), kLowering) &&
         gets(chain.tail(), kDepthwise) &&
         node.input(0)->type().layout() == (first->input.block == 1 ? Layout::Plain : region) &&
         expansion_pays(*first, *second, workers);
}

KernelPtr lower_chain(const Node& node, const KernelChooser& chooser, Workers workers) {
  if (ends_in_split(node)) {
    const SplitProduct split(node, chooser);
    if (!split.product) return nullptr;
    KernelPtr kernel = lower_in_parts(*split.product, {workers, split.schedule_scale});
    kernel->label(kLowering.name, split.reason);
    return kernel;
  }
  if (region_of(node) == Layout::Plain) return nullptr;
  const Chain chain(node);
  KernelPtr kernel = chain.gate ? lower_gated(*chain.second, 1 - *chain.gate, *chain.gate, {workers})
                                : lower_expansion(*chain.first, *chain.second, {workers});
  kernel->label(kLowering.name,
                chooser.choose(chain.gate ? chain.tail() : chain.head(), chain.region)->reason);
  return kernel;
}

}  // namespace graphopt::cpu
