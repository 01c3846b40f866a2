#pragma once

#include <vector>

#include "ir/graph.h"

namespace graphopt::compiler {

/// A part of a graph. It is either a subgraph, which is compiled into a plan once its inputs are at hand, or
/// one dynamic node, which no plan can hold: it sizes its own results, or works on strings or containers.
struct Partition {
  std::vector<const ir::Node*> nodes;
  bool is_subgraph = false;

  // For a subgraph, as values of the whole graph.
  std::vector<const ir::Value*> inputs;
  std::vector<bool> decides_shape;  ///< For each input, whether a shape depends on its elements.
  std::vector<const ir::Value*> outputs;
};

/// Cuts a graph where a shape depends on data, and puts each node into the earliest partition that it can run
/// in, except for index arithmetic, which goes with its readers. The first subgraph can always be compiled
/// from the input shapes alone.
std::vector<Partition> partition_graph(const ir::Graph& graph);

/// Whether all of the graph, with its inputs and outputs, is such a first subgraph.
bool fits_one_plan(const ir::Graph& graph);

ir::Graph extract_subgraph(const Partition& partition);

}  // namespace graphopt::compiler
