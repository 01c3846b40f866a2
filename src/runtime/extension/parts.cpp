#include "runtime/extension/parts.h"

#include "base/format.h"
#include "ir/decompose.h"
#include "platform/memory.h"
#include "runtime/executor.h"

namespace graphopt::runtime::extension {
namespace {

Plan plan_parts(const ir::Node& node, const target::Backend& backend) {
  Plan plan = lower(ir::decompose(node), backend);
  plan_memory(plan, true);
  return plan;
}

class PartsKernel final : public target::Kernel {
 public:
  PartsKernel(const ir::Node& node, const target::Backend& backend)
      : executor_(plan_parts(node, backend), backend) {
    info_.name = join(executor_.plan().steps, " + ", [](const Step& step) { return describe(step).kernel; });
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i) != nullptr)
        (node.input(i)->constant() ? info_.prepacked_inputs : passed_inputs_).push_back(i);
    }
  }

  std::unique_ptr<target::KernelState> make_state() const override { return std::make_unique<State>(); }

  void run(const target::KernelCall& call) const override {
    std::vector<Tensor> tensors(passed_inputs_.size());
    std::vector<const Tensor*> inputs(tensors.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      const ir::Type& type = executor_.plan().graph.inputs()[i]->type();
      inputs[i] = &(tensors[i] = Tensor::view(type.element(), call.inputs[passed_inputs_[i]], type.shape()));
    }
    std::vector<Tensor> outputs;
    for (const auto& [name, result] : executor_.plan().graph.outputs())
      outputs.push_back(
          Tensor::view(result->type().element(), call.outputs[outputs.size()], result->type().shape()));
    executor_.run({inputs, outputs, static_cast<State*>(call.state)->arena, {}});
  }

 private:
  struct State final : target::KernelState {
    Arena arena;
  };

  Executor executor_;
  std::vector<size_t> passed_inputs_;
};

}  // namespace

target::KernelPtr lower_in_parts(const ir::Node& node, const target::Backend& backend) {
  return std::make_unique<PartsKernel>(node, backend);
}

}  // namespace graphopt::runtime::extension
