#pragma once

#include "commands.h"

namespace graphopt::cli {

/// Parses the command line and runs its command. Wrong usage is found before any model is opened.
ExitStatus execute(int argc, const char* const* argv);

}  // namespace graphopt::cli
