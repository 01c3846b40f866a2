#pragma once

#include <graphopt/export.h>
#include <graphopt/options.h>
#include <graphopt/session.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace graphopt {

struct CompileOptions {
  /// With `tune`, the kernels are timed first. The cache folder serves that alone.
  SessionOptions session;

  /// For a model with free dimensions: the weights are packed for these, and a load prepares them.
  std::vector<InputShapes> shapes;
};

struct CompileReport {
  uint64_t file_bytes = 0;

  // What the file loads on without being recompiled.
  std::string machine;
  int threads = 0;

  size_t tuned_choices = 0;
  std::vector<std::string> warnings;
};

/// Writes one file with the model, its options, its kernel choices and its packed weights, which a Session
/// takes in the place of ONNX. It appears whole or not at all.
GRAPHOPT_API CompileReport compile_model(const std::string& path, const std::string& output_path,
                                         const CompileOptions& options = {});

}  // namespace graphopt
