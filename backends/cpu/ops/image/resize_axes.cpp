#include "cpu/ops/image/resize_axes.h"

#include <algorithm>
#include <array>

#include "tensor/elements.h"

namespace graphopt::cpu {
namespace {

constexpr size_t kScalesInput = 2;
constexpr size_t kSizesInput = 3;

using ResizeParameters = std::array<Tensor, kSizesInput + 1>;

std::optional<ResizeParameters> known_resize_parameters(const Operands& operands) {
  if (!operands.input(0).is_static() || !operands.output().is_static()) return std::nullopt;
  ResizeParameters parameters{Tensor(), Tensor(), operands.known(kScalesInput), operands.known(kSizesInput)};
  if (parameters[kScalesInput].size() == 0 && parameters[kSizesInput].size() == 0) return std::nullopt;
  return parameters;
}

}  // namespace

std::optional<ResizeAxes> changed_axes(const ops::Resize& op, const Operands& operands) {
  auto parameters = known_resize_parameters(operands);
  if (!parameters) return std::nullopt;
  if (op.coordinates == ops::Resize::Coordinates::Crop) {
    if (!is_fixed(operands.node().input(kRegionInput))) return std::nullopt;
    (*parameters)[kRegionInput] = operands.known(kRegionInput);
  }
  return op.changed_axes(operands.input(0).shape(), ir::Inputs(*parameters), operands.output().shape());
}

std::optional<ResizeAxes> scaled_axes(const ops::Resize& op, const Operands& operands) {
  const auto parameters = known_resize_parameters(operands);
  if (!parameters) return std::nullopt;
  return op.scaled_axes(operands.input(0).shape(), ir::Inputs(*parameters), operands.output().shape());
}

bool keeps_axis(const ops::Resize& op, const Operands& operands, size_t axis) {
  if (const auto changed = changed_axes(op, operands))
    return std::ranges::count(*changed, axis, &ops::Resize::Axis::index) == 0;
  const std::vector<size_t> resized = op.resized_axes(operands.input(0).rank());
  const auto place = std::ranges::find(resized, axis);
  if (place == resized.end()) return true;
  if (const Tensor scales = operands.known(kScalesInput); scales.size() > 0)
    return read_elements<double>(scales)[place - resized.begin()] == 1;
  const bool has_scales = operands.has(kScalesInput) && !operands.input(kScalesInput).is_empty();
  return !has_scales && op.fit == ops::Resize::Fit::Stretch &&
         operands.input(0).dims()[axis] == operands.output().dims()[axis];
}

}  // namespace graphopt::cpu
