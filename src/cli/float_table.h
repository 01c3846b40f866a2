#pragma once

#include <graphopt/report.h>

#include <vector>

#include "table.h"

namespace graphopt::cli {

/// One row for each op and reason.
Table float_table(const std::vector<FloatNode>& nodes);

}  // namespace graphopt::cli
