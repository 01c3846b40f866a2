#pragma once

#include <graphopt/report.h>

#include <optional>
#include <vector>

namespace graphopt::cli {

/// Prints a plan's steps. With a total, each has its time and its share of that total.
/// Of more than `most` steps, it has the slowest.
void print_step_table(const std::vector<StepReport>& steps, std::optional<double> total_milliseconds = {},
                      size_t most = SIZE_MAX);

}  // namespace graphopt::cli
