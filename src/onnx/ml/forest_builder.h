#pragma once

#include <vector>

#include "onnx/translate/translation.h"
#include "ops/ml/forest.h"

namespace graphopt::importer {

/// Trees as a file states them: in any order, with any comparisons, and perhaps with shared subtrees.
struct StatedTrees {
  /// In the order in which TreeEnsemble numbers them.
  enum class Mode : uint8_t { Leq, Lt, Gte, Gt, Eq, Neq, Member, Leaf };

  struct Node {
    Mode mode = Mode::Leaf;
    int64_t feature = 0;
    double threshold = 0;
    std::vector<double> members;
    bool nan_is_true = false;
    size_t if_true = 0;
    size_t if_false = 0;
    std::vector<std::pair<int64_t, double>> weights;  ///< Of a leaf, by their targets.
  };

  std::vector<Node> nodes;
  std::vector<size_t> roots;
};

/// Adds an ops::Forest on these rows. It fills in the op's `features`.
Value* add_forest(Translation& node, Value* rows, const StatedTrees& trees, ops::Forest op);

}  // namespace graphopt::importer
