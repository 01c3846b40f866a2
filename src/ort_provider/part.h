#pragma once

#include "ort.h"

namespace graphopt::ort_provider {

/// Loads these nodes of the graph, which are in its order, as a model of their own. It takes what they read
/// from outside, except constants, and gives what is read outside.
Session load_part(const Ort::ConstGraph& graph, const Nodes& nodes, SessionOptions options);

/// Those that are present, with what its bodies capture.
std::vector<Ort::ConstValueInfo> inputs_of(const Ort::ConstNode& node);

}  // namespace graphopt::ort_provider
