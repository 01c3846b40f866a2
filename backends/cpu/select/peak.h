#pragma once

#include "target/backend.h"
#include "threading/workers.h"

namespace graphopt::cpu {

/// The multiply-adds that the workers do in a microsecond, with every operand in a register. It is the best
/// of several bursts, which take about 20 ms together.
double measure_peak(Workers workers, target::Arithmetic arithmetic);

}  // namespace graphopt::cpu
