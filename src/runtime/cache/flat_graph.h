#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace graphopt::runtime::cache {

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

/// A graph that has not been specialized, as bytes. Its constants stand there by their numbers.
std::string flatten(const ir::Graph& graph, const ConstantTable& table);

/// Gives what ir::clone() would have: all names and origins, and types inferred afresh.
ir::Graph unflatten(std::string_view bytes, const std::vector<ir::ConstantPtr>& constants);

}  // namespace graphopt::runtime::cache
