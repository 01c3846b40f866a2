#pragma once

#include <graphopt/quantize.h>

#include <string>
#include <vector>

#include "commands.h"
#include "table.h"

namespace graphopt::cli {

/// Lists a folder of inputs for the model, and warns of what it passes over.
Calibration find_samples(const std::string& folder, const Model& model, const Arguments& arguments);

/// One row for each reason.
Table skipped_table(const std::vector<SkippedFile>& skipped);

}  // namespace graphopt::cli
