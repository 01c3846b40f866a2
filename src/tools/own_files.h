#pragma once

#include <span>

#include "onnx/import.h"

// For the tools that write one model from another.

namespace graphopt::tools {

/// Refuses an output that is the model at `path`, or holds some of its external data.
void protect_own_files(const std::string& path, const SessionOptions& options,
                       std::span<const importer::ExternalData> external, const std::string& output_path);

}  // namespace graphopt::tools
