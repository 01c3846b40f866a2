#pragma once

#include <graphopt/optimize.h>

#include <span>

#include "compile/optimized_model.h"
#include "onnx/export.h"
#include "onnx/import.h"

namespace graphopt::tools {

/// A model on its way from one ONNX file to another, after the portable passes.
class PortableModel {
 public:
  /// What becomes of the overridable inputs, unless the options fold them.
  enum class Defaults : uint8_t { Keep, Fold };

  /// Refuses an output that is one of the model's own files, or of the other inputs.
  PortableModel(const std::string& path, const std::string& output_path, const OptimizeOptions& options,
                Defaults defaults, std::span<const std::string> other_inputs = {});

  const compiler::PreparedModel& prepared() const { return prepared_; }
  const ir::Graph& graph() const { return prepared_.usual.graph; }
  const std::map<std::string, Tensor>& defaults() const { return defaults_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  /// Writes a graph in this model's place, with its metadata.
  exporter::Written write(const ir::Graph& graph) const;

 private:
  importer::Model import(const std::string& path, const SessionOptions& options, Defaults defaults);

  std::string output_path_;
  std::string shell_;
  int64_t opset_ = 0;
  uint64_t max_file_bytes_;
  compiler::PreparedModel prepared_;
  std::map<std::string, Tensor> defaults_;
  std::vector<std::string> warnings_;
};

}  // namespace graphopt::tools
