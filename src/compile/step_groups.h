#pragma once

#include <optional>

#include "target/plan.h"

namespace graphopt::compiler {

/// Step::serial_microseconds for a step with free sizes, whose kernel cannot be asked before a run.
std::optional<double> typical_serial_microseconds(const target::Step& step);

/// Makes independent small steps neighbours, and lists them in Plan::groups, where together they are worth
/// several threads. It needs to know the views, and plan_memory() needs to know the groups.
void group_small_steps(target::Plan& plan);

}  // namespace graphopt::compiler
