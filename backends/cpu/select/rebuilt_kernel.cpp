#include "cpu/select/rebuilt_kernel.h"

#include <algorithm>

#include "cpu/ops/common/part.h"
#include "cpu/select/selector.h"

namespace graphopt::cpu {
namespace {

/// The kernel for one set of sizes, with the node that it was built from.
struct Build {
  ir::Graph graph;
  KernelPtr kernel;
  std::vector<Tensor> constants;  ///< Those that it has not prepacked.
};

class RebuiltKernel final : public target::Kernel {
 public:
  RebuiltKernel(const Node& node, const Selector& selector) : selector_(selector) {
    info_.name = "rebuilt";
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) != nullptr && node.input(i)->constant()) info_.prepacked_inputs.push_back(i);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto build = std::make_shared<Build>(Build{operands.isolate()});
    const Node& node = build->graph.nodes().front();
    build->kernel = selector_.lower(node);
    build->constants.resize(node.inputs().size());
    PartMemory memory;
    for (size_t i = 0; i < node.inputs().size(); ++i) memory.inputs.push_back({.input = i});
    for (const size_t i : info_.prepacked_inputs) {
      if (std::ranges::count(build->kernel->info().prepacked_inputs, i) == 0)
        memory.inputs[i] = {.constant = &(build->constants[i] = node.input(i)->constant()->pinned_tensor())};
    }
    std::optional<BoundKernel> bound = bind_part(*build->kernel, Operands(node), std::move(memory));
    if (bound) bound->delegate = {build, build->kernel.get()};
    return bound;
  }

 private:
  const Selector& selector_;
};

}  // namespace

KernelPtr make_rebuilt_kernel(const Node& node, const Selector& selector) {
  return std::make_unique<RebuiltKernel>(node, selector);
}

}  // namespace graphopt::cpu
