#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "support/file.h"
#include "support/hash.h"

namespace graphopt::importer {

struct Model {
  ir::Graph graph;
  std::string producer;
  int64_t opset = 0;
};

/// A tensor's bytes in another file than the model's.
struct ExternalData {
  std::string location;  ///< From the model's folder.
  uint64_t offset = 0;
  uint64_t size = 0;
  Digest digest;
};

/// Reads the file from its start, and lists in `external` what else it reads.
Model import_file(const InputFile& file, std::vector<ExternalData>* external = nullptr);
Model import_bytes(std::string_view bytes);

}  // namespace graphopt::importer
