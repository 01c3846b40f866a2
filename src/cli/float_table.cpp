#include "float_table.h"

#include <map>
#include <string>
#include <utility>

namespace graphopt::cli {

Table float_table(const std::vector<FloatNode>& nodes) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> alike;
  for (const auto& [node, op, reason] : nodes) alike[{op, reason}].push_back(node);
  Table table({Table::left("In float"), Table::right("Nodes"), Table::left("First"), Table::left("Because")});
  for (const auto& [kind, names] : alike)
    table.add_row({kind.first, std::to_string(names.size()), names.front(), kind.second});
  return table;
}

}  // namespace graphopt::cli
