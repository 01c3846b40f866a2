#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace graphopt::importer {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

using Values = std::vector<ir::Value*>;

/// A node of ONNX's default domain, as its opset means it.
struct SourceNode {
  ir::Origin origin;
  int64_t opset = kNewestOpset;
  ir::Attributes attributes;
  Values inputs;
  size_t output_count = 1;

  /// The tensors of the first input, for an op that reads a sequence.
  Values sequence;
};

bool can_translate(std::string_view op);

// Sequences end in the importer: one of a fixed length is just its tensors.
bool reads_sequence(std::string_view op);
bool gives_sequence(std::string_view op);

/// Adds what the node means to the graph. Returns its outputs, or the tensors of the sequence it gives.
Values translate(SourceNode node, ir::Graph& graph);

}  // namespace graphopt::importer
