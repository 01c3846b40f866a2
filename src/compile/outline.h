#pragma once

#include <graphopt/report.h>

#include "ir/graph.h"

namespace graphopt::compiler {

Outline outline_of(const ir::Graph& graph);

}  // namespace graphopt::compiler
