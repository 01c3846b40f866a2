#pragma once

#include <graphopt/options.h>

#include <filesystem>
#include <set>

#include "platform/file.h"

namespace graphopt::importer {

/// The files that a model's external data lies in, without reading any weights. Anything else than an ONNX
/// model has none.
std::set<std::filesystem::path> external_files(const InputFile& model, const SessionOptions& options);

}  // namespace graphopt::importer
