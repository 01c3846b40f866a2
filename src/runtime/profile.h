#pragma once

#include <graphopt/report.h>

#include <span>

#include "runtime/plan.h"
#include "support/function_ref.h"

namespace graphopt::runtime {

/// Sums up `runs` calls of `run`, after one to warm up. Each fills in the milliseconds of the plan's steps.
Profile profile_plan(const Plan& plan, const target::Backend& backend, int runs,
                     FunctionRef<void(std::span<double>)> run);

}  // namespace graphopt::runtime
