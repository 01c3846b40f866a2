#pragma once

#include "passes/rewrite.h"

namespace graphopt::passes {

/// One Transpose for a Reshape that merges axes, a Transpose, and a Reshape, the root, that splits them
/// again.
Proposal transpose_of_groups(Match& match);

}  // namespace graphopt::passes
