#pragma once

#include <graphopt/verify.h>

#include "tools/trial.h"

namespace graphopt::tools {

Verification verify(const ir::Graph& graph, const NamedTensors& inputs, const VerifyOptions& options,
                    const Toolchain& toolchain = {});

}  // namespace graphopt::tools
