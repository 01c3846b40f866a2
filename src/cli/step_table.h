#pragma once

#include <graphopt/report.h>

#include <optional>
#include <vector>

namespace graphopt::cli {

/// Prints a plan's steps. With a total, each has its time and its share of that total.
void print_step_table(const std::vector<StepReport>& steps, std::optional<double> total_milliseconds = {});

}  // namespace graphopt::cli
