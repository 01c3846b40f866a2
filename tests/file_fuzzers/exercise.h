#pragma once

#include "artifact/model_file.h"
#include "runtime/program.h"

namespace graphopt::fuzz {

/// With limits that keep a valid model quick under the sanitizers.
SessionOptions tight_options();

/// Runs it on small, seeded inputs, for a short time at most.
void exercise(const runtime::Program& program);

/// Loads it as a Session does, and runs it.
void exercise(const artifact::ModelFile& file, const SessionOptions& options);

}  // namespace graphopt::fuzz
