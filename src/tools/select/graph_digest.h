#pragma once

#include <unordered_map>

#include "base/hash.h"
#include "ir/graph.h"

namespace graphopt::tools {

/// Tells apart the graphs that passes make of one model. Names do not count, and neither does whether equal
/// small constants are one.
class GraphDigester {
 public:
  /// Its weights are read once, now. It must outlive the digester.
  explicit GraphDigester(const ir::Graph& imported);

  Digest operator()(const ir::Graph& graph) const;

 private:
  Digest digest_of(const ir::Constant& constant) const;

  std::unordered_map<const ir::Constant*, Digest> known_;
};

}  // namespace graphopt::tools
