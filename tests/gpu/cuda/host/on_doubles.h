#pragma once

#include <string>

#include "anywhere/cuda_test.h"
#include "machine.h"

namespace graphopt::test {

using doubles::machine;

/// Every broken rule, everything not released and any context left pushed. Empty if all is well.
std::string misdeeds();

}  // namespace graphopt::test
