#pragma once

#include "commands.h"
#include "results.h"
#include "table.h"

namespace graphopt::cli {

/// What bench and profile run: the given inputs, and made-up ones for the rest.
Workload make_workload(const Model& model, const Arguments& arguments);

/// The facts that head a measurement.
Table workload_table(const Workload& workload);

}  // namespace graphopt::cli
