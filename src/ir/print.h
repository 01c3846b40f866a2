#pragma once

#include <cstddef>
#include <string>

#include "ir/graph.h"

namespace graphopt::ir {

struct PrintOptions {
  /// A floating-point constant with more elements is written as {...}. So is any other with 8 times as many.
  size_t max_elements = 8;

  /// Numbers the values in place of their names, so that graphs of one structure print alike.
  bool number_values = false;

  /// Ends each node's line with its results' types, as a comment.
  bool show_types = true;
};

/// The text form, which docs/architecture.md describes.
std::string print(const Graph& graph, const PrintOptions& options = {});

}  // namespace graphopt::ir
