#pragma once

#include <graphopt/verify.h>

#include "tools/common/toolchain.h"

namespace graphopt::tools {

Verification verify(const ir::Graph& graph, const NamedTensors& inputs, const VerifyOptions& options,
                    const Toolchain& toolchain = {});

}  // namespace graphopt::tools
