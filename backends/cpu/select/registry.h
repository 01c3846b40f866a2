#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "target/backend.h"
#include "threading/workers.h"

// The kernel registry. To add a kernel, define a KernelDef in its own file and give it a row in kernels.def.

namespace graphopt::cpu {

using ir::Layout;
using ir::Node;
using target::BoundKernel;
using target::KernelCall;
using target::KernelPtr;
using target::LayoutOffer;
using target::Operands;
using target::Phase;
using target::Task;

class Selector;

/// What a kernel is built for, besides its node.
struct KernelContext {
  Workers workers;
  /// Scales the cache blocks that the cost model has sized.
  double block_scale = 1;
  /// Whether the fallbacks for NaN, infinite and huge inputs are built in advance, so that no run allocates.
  bool is_strict = false;
  /// For a kernel that depends on the choices for its node's parts.
  const Selector* selector = nullptr;
};

/// One way to run some ops.
struct KernelDef {
  /// The name in options, reports and timings. Kernels that have one compete by cost, and can be tuned,
  /// forced and forbidden. Among the others, the first that makes an offer runs the node.
  std::string_view algorithm;

  /// The layouts and the cost of running the node in a region of that layout. Nothing if it cannot. The cost
  /// of an algorithm is the step's time on the context's workers, with weights that are not in cache.
  std::optional<LayoutOffer> (*offer)(const Node& node, Layout region, const KernelContext& context);

  /// Builds the kernel. The node has the layouts of one of the offers.
  KernelPtr (*make)(const Node& node, const KernelContext& context);

  /// For a kernel of two main ops: whether it beats the two kernels that they would get. Null for always.
  bool (*is_profitable)(const Node& node, const KernelContext& context) = nullptr;

  /// Whether block_scale affects its time. Neither that nor the thread count may then affect its results.
  bool has_blocks = false;

  /// Whether it rounds a transform of its input, which turns exact zeros and whole numbers into noise.
  bool is_transform = false;

  /// Whether it may be asked about a node with free sizes. Its offer must then rest only on what the symbolic
  /// types prove, and its cost on the typical sizes.
  bool takes_free_sizes = false;
};

/// KernelDef::make for a class with the constructor (node, workers).
template <class Kernel>
KernelPtr construct(const Node& node, const KernelContext& context) {
  return std::make_unique<Kernel>(node, context.workers);
}

#define GRAPHOPT_CPU_KERNEL(kernel, ...) extern const KernelDef kernel;
#include "cpu/select/kernels.def"
#undef GRAPHOPT_CPU_KERNEL

/// In the order of their rows.
std::span<const KernelDef* const> all_kernels();

/// The kernels for each op that has any, by its name, in the order of their rows.
const std::map<std::string_view, std::vector<const KernelDef*>>& kernels_by_op();

/// The op by which a node's kernels are looked up: its last that is not an elementwise step.
const ir::Op& dispatch_op(const Node& node);

}  // namespace graphopt::cpu
