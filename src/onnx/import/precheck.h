#pragma once

#include <graphopt/survey.h>

#include <graphopt/options.h>

#include "onnx/import/functions.h"

namespace graphopt::importer {

// Each refuses a count that is past its limit.
void check_nodes(size_t nodes, const Limits& limits);
void check_nesting(size_t depth, const Limits& limits);

/// Checks the model before anything is built. Refuses one that is past a limit, and lists every op that
/// graphopt lacks in one error.
void precheck(const onnx::ModelProto& model, const LocalFunctions& functions, const Limits& limits);

std::map<std::string, OpUse> survey_ops(const onnx::ModelProto& model);

}  // namespace graphopt::importer
