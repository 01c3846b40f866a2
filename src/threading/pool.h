#pragma once

#include <graphopt/thread_pool.h>

#include <array>
#include <memory>

#include "platform/fork.h"
#include "threading/worker.h"
#include "threading/workers.h"

namespace graphopt {

class Pool {
 public:
  /// That of the innermost ScopedPool, or else the one that the process shares.
  static Pool& current();

  /// One that `stretches` starts its threads as they are asked for, however many. Another starts them now.
  Pool(const ThreadPoolOptions& options, bool stretches);

  int threads() const { return threads_; }
  const Cores& cores() const { return crew_.cores; }
  Admission& seats() { return crew_.seats; }

  /// A job that is part of no run, as in a load, holds no seat. It only leaves the runs' cores alone.
  void run(Job& job, int wanted_helpers, bool is_seated);

 private:
  size_t grow_to(size_t wanted);
  void forget_helpers();

  int threads_;
  bool stretches_;
  PoolState crew_;
  std::mutex mutex_;
  bool has_warned_ = false;
  std::atomic<size_t> size_{0};
  std::array<std::unique_ptr<Worker>, kMaxThreads> helpers_;
  AfterFork after_fork_{[this] { forget_helpers(); }};
};

/// While it lives, this thread's work goes to that pool and stays on its cores. Null is the shared one.
class ScopedPool {
 public:
  explicit ScopedPool(const ThreadPool* pool);
  ~ScopedPool();
  ScopedPool(const ScopedPool&) = delete;
  ScopedPool& operator=(const ScopedPool&) = delete;

 private:
  Pool* outer_;
  Cores unpinned_;
};

}  // namespace graphopt
