#pragma once

#include <functional>
#include <string_view>

#include "ir/graph.h"

namespace graphopt::ir {

/// What the parser needs from higher layers.
struct ParseContext {
  std::function<OpPtr(std::string_view name, const Attributes& attributes)> make_op;

  /// Supplies a constant that is written as {...}. Without it, such a constant is an error.
  std::function<Tensor(const Type& type)> fill;
};

/// Reads what print() writes. An error names its line.
Graph parse(std::string_view source, const ParseContext& context);

}  // namespace graphopt::ir
