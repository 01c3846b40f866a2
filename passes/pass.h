#pragma once

#include <graphopt/options.h>
#include <graphopt/report.h>

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "target/backend.h"

namespace graphopt::passes {

/// A way to make a constant again from one that a pass made of it.
struct ConstantSource {
  std::weak_ptr<const ir::Constant> from;
  std::function<Tensor(const Tensor&)> recover;
};

/// It keeps no constant alive.
using ConstantSources = std::map<std::weak_ptr<const ir::Constant>, ConstantSource, std::owner_less<>>;

/// What one run of a pass works on, and what it reports. A pass is a function that takes one.
struct PassRun {
  ir::Graph& graph;
  const SessionOptions& options;
  const target::Backend& backend;
  /// For a body: whether the graph around it needs its outputs exact.
  bool outputs_must_be_exact = false;

  size_t rewrites = 0;
  std::vector<DeclinedRewrite> declined;
  std::vector<UnfusedNode> unfused;
  std::vector<std::pair<std::string_view, size_t>> rules;  ///< With their shares of the rewrites.
  std::vector<PassReport> body_reports;
  ConstantSources constant_sources;
};

using PassFunction = void (*)(PassRun&);

}  // namespace graphopt::passes
