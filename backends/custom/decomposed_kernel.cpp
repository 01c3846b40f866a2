#include "custom/decomposed_kernel.h"

#include "base/format.h"
#include "compile/kernel_selection.h"
#include "compile/memory_planner.h"
#include "ir/decompose.h"
#include "target/executable.h"

namespace graphopt::custom {
namespace {

std::unique_ptr<target::Executable> compile_decomposed(const ir::Node& node, const target::Backend& backend) {
  target::Plan plan = compiler::select_kernels(ir::decompose(node), backend);
  compiler::plan_memory(plan, backend.device_api(), /*reuse=*/true);
  return backend.compile(std::move(plan));
}

class DecomposedKernel final : public target::Kernel {
 public:
  DecomposedKernel(const ir::Node& node, const target::Backend& backend)
      : executable_(compile_decomposed(node, backend)) {
    info_.name = join(executable_->plan().steps, " + ", [](const target::Step& step) {
      return step.is_view ? "view" : step.kernel->info().name;
    });
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) != nullptr)
        (node.input(i)->constant() ? info_.prepacked_inputs : passed_inputs_).push_back(i);
    }
  }

  // With an arena of its own, as the run's is in use.
  std::optional<target::BoundKernel> bind(const target::Operands& /*operands*/) const override {
    return target::opaque_phase([this, stream = std::make_unique<target::StreamContext>()](
                                    const target::KernelCall& call) { run(call, *stream); });
  }

 private:
  void run(const target::KernelCall& call, target::StreamContext& stream) const {
    const ir::Graph& graph = executable_->plan().graph;
    std::vector<Tensor> tensors(passed_inputs_.size());
    std::vector<const Tensor*> inputs(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      const ir::Type& type = graph.inputs()[i]->type();
      inputs[i] = &(tensors[i] = Tensor::view(type.element(), call.inputs[passed_inputs_[i]], type.shape()));
    }
    std::vector<Tensor> outputs;
    for (const auto& [name, result] : graph.outputs())
      outputs.push_back(
          Tensor::view(result->type().element(), call.outputs[outputs.size()], result->type().shape()));
    executable_->run({inputs, outputs, stream, {}});
  }

  std::unique_ptr<target::Executable> executable_;
  std::vector<size_t> passed_inputs_;
};

}  // namespace

target::KernelPtr lower_decomposed(const ir::Node& node, const target::Backend& backend) {
  return std::make_unique<DecomposedKernel>(node, backend);
}

}  // namespace graphopt::custom
