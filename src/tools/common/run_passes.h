#pragma once

#include <functional>
#include <set>
#include <string>

#include "runtime/program.h"

namespace graphopt::tools {

/// What the passes make of a model. Without kernels and prepacked weights, this is far quicker than a load.
struct PassedGraph {
  ir::Graph graph;
  std::set<std::string> active;  ///< The passes that rewrote something.

  /// Whether the graph is ready for kernel selection. That takes known shapes, none of which depends on data.
  bool is_specialized = false;
};

/// Receives the graph after each pass that changed it.
using PassObserver = std::function<void(const std::string& pass, const ir::Graph& graph)>;

/// It leaves `imported` and its constants as they are.
PassedGraph run_passes(const ir::Graph& imported, SessionOptions options, const target::Backend& backend,
                       const InputShapes& shapes, const PassObserver& observer = {});

}  // namespace graphopt::tools
