#pragma once

#include <memory>

#include "artifact/model_file.h"
#include "runtime/program.h"

namespace graphopt::runtime {

/// For the options in `asked` that have no effect on this backend.
std::vector<std::string> warnings_of_unused(const SessionOptions& asked, const Setup& setup);

/// Imports and optimizes. `external` lists the other files that were read.
compiler::PreparedModel import_and_prepare(const artifact::ModelFile& file, const Setup& setup,
                                           std::vector<importer::ExternalData>* external,
                                           const importer::IsFed& is_fed = {});

/// Takes the model from its compiled file or from the cache where it can.
std::unique_ptr<Program> load_program(const artifact::ModelFile& file, const SessionOptions& options,
                                      std::vector<importer::ExternalData>* external = nullptr);

}  // namespace graphopt::runtime
