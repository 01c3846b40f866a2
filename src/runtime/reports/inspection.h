#pragma once

#include <graphopt/report.h>

#include "runtime/compiled_model.h"

namespace graphopt::runtime {

/// What can be said of a model without its input shapes.
Inspection inspect_model(const CompiledModel& model);

/// The same with the plans for these shapes, which it compiles if need be.
Inspection inspect_plans(const CompiledModel& model, compiler::ShapeKey shapes);

}  // namespace graphopt::runtime
