#pragma once

#include "passes/rewrite.h"

namespace graphopt::passes {

/// A node that does `head`, and then all that the root does with its result.
Value* append_root(Match& match, const Node& head);

}  // namespace graphopt::passes
