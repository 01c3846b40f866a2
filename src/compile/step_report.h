#pragma once

#include <graphopt/report.h>

#include "target/binding.h"

namespace graphopt::compiler {

StepReport report_on(const target::Binding& binding, size_t step);

/// For a node that runs outside any plan, on `kernel` unless that is null.
StepReport report_on_dynamic(const ir::Node& node, const target::Kernel* kernel);

/// The part of a report that needs no kernel.
StepReport report_on(const ir::Node& node);

}  // namespace graphopt::compiler
