#pragma once

#include "passes/pass.h"

// The layout stage: it chooses how tensors lie in memory, with static shapes.

namespace graphopt::passes {

void split_batch(PassRun& run);

// Each of these two takes the regions for which its layout is the cheapest of those that are enabled.
void choose_blocked_regions(PassRun& run);
void choose_channels_last_regions(PassRun& run);

}  // namespace graphopt::passes
