#include "target/serial_time.h"

#include "target/tasks.h"

namespace graphopt::target {

std::optional<double> serial_microseconds(const Kernel& kernel, const BoundKernel& bound,
                                          const Operands& operands, int threads) {
  const Kernel& running = bound.delegate ? *bound.delegate : kernel;
  if (operands.node().op().traits().is_impure) return std::nullopt;
  double microseconds = 0;
  for (const Phase& phase : bound.phases) {
    // A library may fork, and a plug-in expects the caller's thread.
    if (phase.is_opaque ? !running.info().is_reference : threads_for(phase, threads) > 1) return std::nullopt;
    microseconds += phase.is_opaque ? rough_microseconds(running, operands) : phase.microseconds;
  }
  return microseconds;
}

double rough_microseconds(const Kernel& kernel, const Operands& operands) {
  constexpr double kBytesPerMicrosecond = 20'000;
  constexpr double kReferenceBytesPerMicrosecond = 2000;
  size_t bytes = 0;
  for (const ir::Fact* input : operands.input_facts())
    bytes += input != nullptr ? input->type.byte_size() : 0;
  for (size_t i = 0; i < operands.node().outputs().size(); ++i) bytes += operands.output(i).byte_size();
  return static_cast<double>(bytes) /
         (kernel.info().is_reference ? kReferenceBytesPerMicrosecond : kBytesPerMicrosecond);
}

bool is_worth_a_barrier(size_t steps, double microseconds, int threads) {
  return threads_for({.tasks = steps, .microseconds = microseconds}, threads) > 1;
}

}  // namespace graphopt::target
