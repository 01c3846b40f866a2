#pragma once

#include <graphopt/export.h>
#include <graphopt/metadata.h>

#include <cstddef>
#include <map>
#include <string>

namespace graphopt {

struct OpUse {
  size_t nodes = 0;
  bool is_supported = true;
};

struct ModelSurvey {
  ModelMetadata metadata;
  /// By name, with the domain before it. A function's nodes count once.
  std::map<std::string, OpUse> ops;
};

/// What an .onnx file holds, even if no session can run it. It reads no weights.
GRAPHOPT_API ModelSurvey survey_model(const std::string& path);

}  // namespace graphopt
