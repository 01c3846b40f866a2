#pragma once

#include <graphopt/selection.h>

#include <span>

#include "tools/select/harness.h"

namespace graphopt::tools {

/// The selected passes in their order, and then the others by what their last trial showed.
std::vector<RankedPass> rank_passes(const Passes& candidates, std::span<const Level> selected);

}  // namespace graphopt::tools
