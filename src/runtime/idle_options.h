#pragma once

#include <string>
#include <vector>

#include "runtime/program.h"

namespace graphopt::runtime {

/// One for each option that the caller asked for, and that the other options leave nothing to act on.
std::vector<std::string> warnings_of_idle_options(const SessionOptions& asked, const Program::Setup& setup);

}  // namespace graphopt::runtime
