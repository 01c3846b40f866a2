#include "gpu/common/kernel.h"

namespace graphopt::gpu {
namespace {

std::vector<std::optional<ir::Dim>> as_planned(const std::vector<size_t>& offsets) {
  std::vector<std::optional<ir::Dim>> planned(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] != kNoOffset) planned[i] = static_cast<int64_t>(offsets[i]);
  }
  return planned;
}

}  // namespace

Kernel::Kernel(const ir::Node& node, std::string name, LaunchSequence sequence, const WeightStore& store)
    : sequence_(std::move(sequence)) {
  info_ = {.name = std::move(name),
           .is_view = sequence_.is_view,
           .overwritable_inputs = sequence_.overwritable_inputs,
           .input_offsets = as_planned(sequence_.input_offsets),
           .output_offsets = as_planned(sequence_.output_offsets)};
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) != nullptr && node.input(i)->constant()) info_.prepacked_inputs.push_back(i);
  }
  for (const Launch& launch : sequence_.launches) {
    for (const Parameter& parameter : launch.parameters) {
      if (const auto* weight = std::get_if<Weight>(&parameter.operand))
        weights_[&parameter] = store.upload(*weight);
    }
  }
}

void Kernel::set_fallback_reason(std::string reason) {
  fallback_reason_ = std::move(reason);
  info_.choice = "fallback";
}

std::optional<target::BoundKernel> Kernel::bind(const target::Operands& /*operands*/) const {
  target::BoundKernel bound;
  bound.scratch_bytes = sequence_.scratch_bytes;
  return bound;
}

}  // namespace graphopt::gpu
