#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace graphopt::importer {

struct Model {
  ir::Graph graph;
  std::string producer;
  int64_t opset = 0;
};

Model import_file(const std::string& path);
Model import_bytes(std::string_view bytes);

}  // namespace graphopt::importer
