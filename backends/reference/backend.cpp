#include "reference/backend.h"

#include <algorithm>

#include "base/fail.h"

namespace graphopt::reference {
namespace {

class ReferenceKernel final : public target::Kernel {
 public:
  explicit ReferenceKernel(const ir::Node& node) {
    info_ = {.name = "reference", .is_reference = true};
    std::ranges::for_each(node.inputs(), require_plain);
    std::ranges::for_each(node.outputs(), require_plain);
  }

  std::optional<target::BoundKernel> bind(const target::Operands& operands) const override {
    const ir::Node& node = operands.node();
    std::vector<ir::Type> input_types(node.inputs().size());
    std::vector<ir::Type> output_types(node.outputs().size());
    for (size_t i = 0; i < input_types.size(); ++i) {
      if (operands.has(i)) input_types[i] = operands.input(i);
    }
    for (size_t i = 0; i < output_types.size(); ++i) output_types[i] = operands.output(i);
    return target::opaque_phase([op = node.shared_op(), input_types = std::move(input_types),
                                 output_types = std::move(output_types)](const target::KernelCall& call) {
      const std::vector<Tensor> inputs = views(input_types, call.inputs);
      std::vector<Tensor> outputs = views(output_types, call.outputs);
      ir::compute(*op, inputs, outputs);
    });
  }

 private:
  static void require_plain(const ir::Value* value) {
    if (value != nullptr && value->type().layout() != ir::Layout::Plain)
      fail(ErrorCode::Internal, "a reference kernel cannot handle {}", value->type());
  }

  template <class Address>
  static std::vector<Tensor> views(const std::vector<ir::Type>& types, std::span<Address> addresses) {
    std::vector<Tensor> tensors(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (types[i].has_rank()) tensors[i] = Tensor::view(types[i].element(), addresses[i], types[i].shape());
    }
    return tensors;
  }
};

class ReferenceBackend final : public target::Backend {
 public:
  explicit ReferenceBackend(std::string (*describe_machine)()) : describe_machine_(describe_machine) {}

  bool supports_fused(const ir::Node& /*node*/) const override { return true; }

  std::optional<target::LayoutOffer> offer(const ir::Node& /*node*/, ir::Layout /*region*/) const override {
    return std::nullopt;
  }

  double reorder_cost(const ir::Type& /*type*/, ir::Layout /*layout*/) const override { return 0; }
  target::KernelPtr lower(const ir::Node& node) const override { return reference::lower(node); }
  std::string machine() const override { return describe_machine_ != nullptr ? describe_machine_() : ""; }

 private:
  std::string (*describe_machine_)();
};

}  // namespace

std::unique_ptr<target::Backend> make_backend(std::string (*describe_machine)()) {
  return std::make_unique<ReferenceBackend>(describe_machine);
}

target::KernelPtr lower(const ir::Node& node) {
  return node.op().traits().view ? target::make_view_kernel() : std::make_unique<ReferenceKernel>(node);
}

}  // namespace graphopt::reference
