#pragma once

#include <graphopt/quantize.h>

#include "tools/quantize/coverage.h"

namespace graphopt::tools {

/// A copy in which matrix products read their weights through a blocked DequantizeLinear. Fills the report's
/// `layers` and `in_float`.
ir::Graph with_weights_in_blocks(const ir::Graph& graph, const Exclusions& excluded,
                                 const WeightQuantizeOptions& options, QuantizeReport& report);

}  // namespace graphopt::tools
