#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/graph.h"

namespace graphopt::exporter {

/// In older opsets, common ops have other meanings.
inline constexpr int64_t kOldestOpset = 13;
inline constexpr int64_t kOpsetOfLayerNorm = 17;
inline constexpr int64_t kOpsetOfGelu = 20;

struct Settings {
  /// The first to try. A later one is taken if this cannot express the graph.
  int64_t opset = kOldestOpset;
  /// If the file would be larger, the weights go into a second one.
  uint64_t max_file_bytes = INT32_MAX;
  /// Initializers for the inputs of these names.
  std::map<std::string, Tensor> defaults;
};

struct Written {
  int64_t opset = 0;
  size_t nodes = 0;
  std::string data_file;  ///< Empty if there is none.
};

/// Writes the graph as standard ONNX, within the importer's Model::shell. A failure leaves all files as they
/// were.
Written export_file(const ir::Graph& graph, const std::string& shell, const std::string& path,
                    const Settings& settings);

}  // namespace graphopt::exporter
