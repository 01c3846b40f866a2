#pragma once

#include <graphopt/export.h>
#include <graphopt/options.h>
#include <graphopt/report.h>
#include <graphopt/session.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace graphopt {

struct OptimizeOptions {
  /// Of the enabled passes, the portable ones run. What concerns backends and runs is not read, but a
  /// precision below float32 and frames are refused, as the written model could not have them.
  SessionOptions session;
  /// Shapes that the written model is to be fixed to.
  InputShapes shapes;
  /// The oldest opset to write: 13 or later, and none before the model's own, which 0 takes. A later one is
  /// written if the graph needs it.
  int64_t opset = 0;
  /// Past this size, and past 2 GB in any case, the weights go into a file beside the model.
  uint64_t max_file_bytes = UINT64_MAX;
  /// Makes constants of the overridable inputs, so that the passes can use their values. Otherwise they stay
  /// inputs with defaults; but before IR version 4 every weight had to be listed as one, and so is folded.
  bool fold_defaults = false;
};

struct OptimizeReport {
  size_t nodes_before = 0;  ///< As imported, and so without Constant nodes.
  size_t nodes_after = 0;
  int64_t opset = 0;
  std::string data_file;  ///< Empty if there is none.
  std::vector<PassReport> passes;
  /// Dimensions that occur more than once among the inputs. The written model relies on their being equal.
  std::vector<std::string> assumed_equal;
  std::vector<std::string> overridable_inputs;  ///< Those of the written model.
  std::vector<std::string> warnings;
};

/// Writes the model, after the portable passes, as standard ONNX with its names and metadata. The output
/// appears whole or not at all, and may not be one of the model's own files.
GRAPHOPT_API OptimizeReport optimize_model(const std::string& path, const std::string& output_path,
                                           const OptimizeOptions& options = {});

}  // namespace graphopt
