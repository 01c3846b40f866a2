#pragma once

#include "passes/pass.h"

// The precision stage: it moves nodes to a narrower floating-point type, if the options ask for one.

namespace graphopt::passes {

void mix_precision(PassRun& run);

}  // namespace graphopt::passes
