#pragma once

#include <vector>

#include "ir/graph.h"

namespace graphopt::runtime {

/// A part of a graph. It is either a segment, which is compiled into a plan once its inputs are at hand, or a
/// single node that no plan can hold: one that sizes its own results, or works on strings or containers.
struct Stage {
  std::vector<const ir::Node*> nodes;
  bool is_segment = false;

  // For a segment, in the terms of the whole graph. The shapes in it follow from those of its inputs, and
  // from the elements of the bound ones.
  std::vector<const ir::Value*> inputs;
  std::vector<bool> is_bound;
  std::vector<const ir::Value*> outputs;
};

/// Puts each node into the earliest stage that it can run in. A first segment binds nothing, so that it can
/// be compiled from the input shapes alone.
std::vector<Stage> cut_into_stages(const ir::Graph& graph);

/// Whether all of the graph, with its inputs and outputs, is such a first segment.
bool is_one_segment(const ir::Graph& graph);

ir::Graph graph_of(const Stage& segment);

}  // namespace graphopt::runtime
