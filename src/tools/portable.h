#pragma once

#include <graphopt/optimize.h>

#include <span>

#include "onnx/export.h"
#include "onnx/import.h"
#include "runtime/optimized_model.h"

namespace graphopt::tools {

/// A model on its way from one ONNX file to another, after the portable passes.
class PortableModel {
 public:
  /// Refuses an output that is one of the model's own files, or of the other inputs.
  PortableModel(const std::string& path, const std::string& output_path, const OptimizeOptions& options,
                std::span<const std::string> other_inputs = {});

  const runtime::PreparedModel& prepared() const { return prepared_; }
  const ir::Graph& graph() const { return prepared_.usual.graph; }

  /// Writes a graph in this model's place, with its metadata.
  exporter::Written write(const ir::Graph& graph) const;

 private:
  std::string output_path_;
  std::string shell_;
  int64_t opset_ = 0;
  uint64_t max_file_bytes_;
  runtime::PreparedModel prepared_;
};

}  // namespace graphopt::tools
