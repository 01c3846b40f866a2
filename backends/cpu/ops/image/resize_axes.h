#pragma once

#include <optional>
#include <vector>

#include "cpu/select/registry.h"
#include "ops/image/resize.h"

// Which axes a Resize that does not crop changes. The operands may be symbolic.

namespace graphopt::cpu {

using ResizeAxes = std::vector<ops::Resize::Axis>;

/// Nothing if they depend on a run.
std::optional<ResizeAxes> changed_axes(const ops::Resize& op, const Operands& operands);

/// Whether the axis provably stays as it is.
bool keeps_axis(const ops::Resize& op, const Operands& operands, size_t axis);

}  // namespace graphopt::cpu
