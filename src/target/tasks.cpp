#include "target/tasks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "base/rounding.h"
#include "platform/memory.h"
#include "threading/workers.h"

namespace graphopt::target {
namespace {

constexpr double kMicrosecondsPerThread = 1.5;
constexpr double kLongestTaskMicroseconds = 1000;

void run_tasks(Phase& phase, const KernelCall& call, std::byte* scratch, size_t threads) {
  if (threads == 1) {
    for (Task task{0, Task::kNone, scratch}; task.index < phase.tasks; task.previous = task.index++)
      phase.run(call, task);
    return;
  }
  struct alignas(kAlignment) Cursor {
    size_t next;
  };
  std::array<Cursor, 64> cursors;
  const size_t shares = std::min(threads, cursors.size());
  for (size_t i = 0; i < shares; ++i) cursors[i].next = phase.tasks * i / shares;
  Workers(static_cast<int>(threads)).run(threads, [&](size_t thread) {
    Task task{0, Task::kNone, scratch + thread * round_up(phase.thread_scratch_bytes, kAlignment)};
    for (size_t turn = 0; turn < shares; ++turn) {
      const size_t share = (thread + turn) % shares;
      const std::atomic_ref next(cursors[share].next);
      while ((task.index = next.fetch_add(1, std::memory_order_relaxed)) <
             phase.tasks * (share + 1) / shares) {
        phase.run(call, task);
        task.previous = task.index;
      }
    }
  });
}

}  // namespace

size_t tasks_for(size_t items, double microseconds, int threads) {
  const double worth = std::min<double>(threads, std::floor(microseconds / kMicrosecondsPerThread));
  const double rounds = std::ceil(microseconds / kLongestTaskMicroseconds / threads);
  return std::min(items, static_cast<size_t>(std::max(worth * rounds, 1.0)));
}

int threads_for(const Phase& phase, int threads) {
  const double worth =
      std::min(static_cast<double>(phase.tasks), phase.microseconds / kMicrosecondsPerThread);
  return static_cast<int>(std::clamp<double>(worth, 1, threads));
}

size_t total_scratch_bytes(const BoundKernel& kernel, int threads) {
  size_t own = 0;
  for (const Phase& phase : kernel.phases)
    own = std::max(own, threads_for(phase, threads) * round_up(phase.thread_scratch_bytes, kAlignment));
  return own == 0 ? kernel.scratch_bytes : round_up(kernel.scratch_bytes, kAlignment) + own;
}

void run_phases(BoundKernel& kernel, const KernelCall& call, int threads) {
  for (Phase& phase : kernel.phases) {
    if (phase.begin && !phase.begin(call)) continue;
    run_tasks(phase, call, call.scratch + round_up(kernel.scratch_bytes, kAlignment),
              threads_for(phase, threads));
  }
}

}  // namespace graphopt::target
