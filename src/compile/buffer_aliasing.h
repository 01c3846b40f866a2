#pragma once

#include "target/plan.h"

namespace graphopt::compiler {

/// Puts the inputs of Concat inside its output, and the outputs of Split and Slice inside their input, where
/// layout and strides allow it for all of the plan's sizes. A cut that is not one piece stays where it is as
/// a window, if all its readers take strides. Returns the number of steps that have less or nothing left to
/// copy.
size_t alias_buffers(target::Plan& plan);

}  // namespace graphopt::compiler
