#pragma once

#include <optional>

#include "cpu/select/selector.h"

// A plain node with no kernel of its own may have one in another layout or type: bytes with their channels
// last, or bfloat16 as float32. It then runs between conversions, in its scratch memory.

namespace graphopt::cpu {

std::optional<LayoutOffer> offer_detour(const Node& node, const KernelChooser& chooser);

/// Null if there is no offer. `backend` lowers the parts.
KernelPtr lower_detour(const Node& node, const KernelChooser& chooser, const target::Backend& backend);

}  // namespace graphopt::cpu
