#pragma once

#include <graphopt/report.h>

#include "ir/graph.h"

namespace graphopt::runtime {

Outline outline_of(const ir::Graph& graph);

}  // namespace graphopt::runtime
