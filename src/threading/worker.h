#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>

#include <absl/functional/function_ref.h>
#include "platform/cores.h"
#include "platform/float_mode.h"
#include "threading/admission.h"

namespace graphopt {

/// One call of Workers::run(). It lives on the caller's stack.
struct Job {
  size_t count;
  absl::FunctionRef<void(size_t)> task;
  FloatMode mode = FloatMode::current();
  std::atomic<size_t> next{0};
  std::atomic<int> workers{0};
  std::atomic_flag failed;
  std::exception_ptr failure;

  /// Does tasks until there are none left.
  void drain() noexcept;

  static bool is_draining();
};

/// What a pool's threads share.
struct PoolState {
  Admission admission;
  std::chrono::microseconds spin;
  Cores cores;

  /// Counts the jobs that workers have finished. A caller waits on this, as a finished job may be destroyed.
  std::atomic<uint32_t> departures{0};

  void wait_for_workers(const Job& job);
};

/// A pool thread. Callers post jobs to its mailbox, and take back one that it has not begun.
class alignas(64) Worker {
 public:
  explicit Worker(PoolState& pool);
  ~Worker();

  bool offer(Job* job);
  bool retract(Job* job);

 private:
  void serve();
  void wait_for_mail();
  void steer_away();
  void stop_steering();

  std::atomic<void*> mailbox_{nullptr};  // Null when idle, a Job when posted, `this` when working.
  std::atomic<bool> is_asleep_{false};
  std::atomic<bool> is_ending_{false};
  PoolState& shared_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Cores unsteered_;  // Empty unless it is steered.
  std::thread thread_;
};

}  // namespace graphopt
