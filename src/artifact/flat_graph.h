#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace graphopt::artifact {

/// Numbers the constants of one or more graphs.
class ConstantTable {
 public:
  void add(const ir::Graph& graph);
  size_t number_of(const ir::ConstantPtr& constant) const { return numbers_.at(constant.get()); }
  const std::vector<ir::ConstantPtr>& constants() const { return constants_; }

 private:
  std::vector<ir::ConstantPtr> constants_;
  std::unordered_map<const ir::Constant*, size_t> numbers_;
};

/// Serializes a graph that has not been specialized. Constants are referred to by their numbers.
std::string flatten(const ir::Graph& graph, const ConstantTable& table);

/// The same graph that ir::clone() would give: names and origins are kept, and types are inferred again.
ir::Graph unflatten(std::string_view bytes, const std::vector<ir::ConstantPtr>& constants);

}  // namespace graphopt::artifact
