#pragma once

#include "passes/pass.h"

namespace graphopt::passes {

void mix_precision(PassRun& run);

}  // namespace graphopt::passes
