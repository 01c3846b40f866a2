#include "cpu/select/rebuilt_kernel.h"

#include <algorithm>
#include <cstring>

#include "cpu/select/selector.h"

namespace graphopt::cpu {
namespace {

/// The kernel for one set of sizes, with the node that it was built from.
struct Build {
  const KernelCall& with_constants(const KernelCall& call) {
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = constants[i] ? static_cast<const std::byte*>(std::as_const(constants[i]).raw_data())
                               : call.inputs[i];
    return own_call = {inputs, call.outputs, call.scratch};
  }

  ir::Graph graph;
  KernelPtr kernel;
  std::vector<Tensor> constants;  ///< Those that it has not prepacked.
  std::vector<const std::byte*> inputs;
  KernelCall own_call{};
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
    build->inputs.resize(node.inputs().size());
    build->constants.resize(node.inputs().size());
    for (const size_t i : info_.prepacked_inputs) {
      if (std::ranges::count(build->kernel->info().prepacked_inputs, i) == 0)
        build->constants[i] = node.input(i)->constant()->pinned_tensor();
    }
    std::optional<BoundKernel> bound = build->kernel->bind(Operands(node));
    if (!bound) return std::nullopt;
    if (build->kernel->info().is_view) {
      bound = target::opaque_phase([bytes = node.output()->type().byte_size()](const KernelCall& call) {
        std::memcpy(call.outputs[0], call.inputs[0], bytes);
      });
    }
    for (Phase& phase : bound->phases) supply_constants(phase, *build);
    bound->delegate = {build, build->kernel.get()};
    return bound;
  }

 private:
  static void supply_constants(Phase& phase, Build& build) {
    phase.begin = [&build, begin = std::move(phase.begin)](const KernelCall& call) mutable {
      const KernelCall& own = build.with_constants(call);
      return !begin || begin(own);
    };
    phase.run = [&build, run = std::move(phase.run)](const KernelCall& /*call*/, const Task& task) mutable {
      run(build.own_call, task);
    };
  }

  const Selector& selector_;
};

}  // namespace

KernelPtr make_rebuilt_kernel(const Node& node, const Selector& selector) {
  return std::make_unique<RebuiltKernel>(node, selector);
}

}  // namespace graphopt::cpu
