#pragma once

#include "commands.h"

namespace graphopt::cli {

/// Adds the files that the command line names to the command's, which refuses a clash before any work. A
/// command adds those that it finds in a folder or puts into one.
void add_named_files(const Arguments& arguments);

}  // namespace graphopt::cli
