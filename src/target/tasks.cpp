#include "target/tasks.h"

#include <algorithm>
#include <cmath>

#include "base/rounding.h"
#include "platform/interruption.h"
#include "platform/memory.h"
#include "threading/parallel_for.h"
#include "threading/synchronization_cost.h"

namespace graphopt::target {

size_t tasks_for(size_t items, double microseconds, int threads) {
  constexpr double kLongestTaskMicroseconds = 1000;
  const auto worth = static_cast<double>(threads_worth(microseconds, threads));
  const double rounds = std::max(1.0, std::ceil(microseconds / kLongestTaskMicroseconds / worth));
  return static_cast<size_t>(std::min(static_cast<double>(items), worth * rounds));
}

int threads_for(const Phase& phase, int threads) {
  return static_cast<int>(threads_worth(phase.microseconds, std::min<size_t>(phase.tasks, threads)));
}

size_t total_scratch_bytes(const BoundKernel& kernel, int threads) {
  size_t own = 0;
  for (const Phase& phase : kernel.phases)
    own = std::max(own, threads_for(phase, threads) * round_up(phase.thread_scratch_bytes, kAlignment));
  return own == 0 ? kernel.scratch_bytes : round_up(kernel.scratch_bytes, kAlignment) + own;
}

void run_phases(BoundKernel& kernel, const KernelCall& call, int threads) {
  static_assert(Task::kNone == Job::kNoTask);
  std::byte* const scratch = call.scratch + round_up(kernel.scratch_bytes, kAlignment);
  for (Phase& phase : kernel.phases) {
    if (phase.begin && !phase.begin(call)) continue;
    const size_t stride = round_up(phase.thread_scratch_bytes, kAlignment);
    parallel_for(phase.tasks, threads_for(phase, threads),
                 [&phase, call, scratch, stride](size_t index, size_t previous, size_t thread) {
                   check_interruption();
                   phase.run(call, {index, previous, scratch + thread * stride});
                 });
  }
}

}  // namespace graphopt::target
