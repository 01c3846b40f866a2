#pragma once

#include <optional>
#include <vector>

#include "cpu/select/registry.h"
#include "ops/image/resize.h"

// Which axes a Resize changes. The operands may be symbolic.

namespace graphopt::cpu {

inline constexpr size_t kRegionInput = 1;

using ResizeAxes = std::vector<ops::Resize::Axis>;

/// Nothing if they depend on a run, or on its region of interest.
std::optional<ResizeAxes> changed_axes(const ops::Resize& op, const Operands& operands);

/// Likewise, all axes that the scales or sizes speak of. They are not yet cropped.
std::optional<ResizeAxes> scaled_axes(const ops::Resize& op, const Operands& operands);

/// Whether the axis provably stays as it is, in a Resize that does not crop.
bool keeps_axis(const ops::Resize& op, const Operands& operands, size_t axis);

}  // namespace graphopt::cpu
