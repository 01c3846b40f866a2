#include "cpu/chains.h"

#include "cpu/convolution/expansion.h"
#include "cpu/convolution/lowered_product.h"
#include "cpu/convolution/lowering.h"
#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/arithmetic.h"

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
      : region(node.output()->type().layout()), stages(ir::decompose(node, ir::Parts::Stages)) {
    if (region != Layout::Plain && stages.nodes().size() == 2) second = convolution_of(tail(), region);
    if (!second) return;
    for (size_t& input : second->held_inputs) input += head().inputs().size();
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

}  // namespace

bool runs_chain(const Node& node, const KernelChooser& chooser, Workers workers) {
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
  return first && !first->addend && !second->addend && gets(chain.head(), kLowering) &&
         gets(chain.tail(), kDepthwise) &&
         node.input(0)->type().layout() == (first->input.block == 1 ? Layout::Plain : region) &&
         expansion_pays(*first, *second, workers);
}

KernelPtr lower_chain(const Node& node, const KernelChooser& chooser, Workers workers) {
  const Chain chain(node);
  KernelPtr kernel = chain.gate ? lower_gated(*chain.second, 1 - *chain.gate, *chain.gate, {workers})
                                : lower_expansion(*chain.first, *chain.second, {workers});
  kernel->label(kLowering.name,
                chooser.choose(chain.gate ? chain.tail() : chain.head(), chain.region)->reason);
  return kernel;
}

}  // namespace graphopt::cpu
