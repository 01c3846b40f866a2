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

  /// An elastic pool starts as many threads as are asked for, on demand. Any other starts its threads now.
  Pool(const ThreadPoolOptions& options, bool is_elastic);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  int threads() const { return threads_; }
  const Cores& cores() const { return shared_.cores; }
  std::chrono::microseconds spin() const { return shared_.spin; }
  Admission& admission() { return shared_.admission; }

  /// Returns once the run may compute. While it waits it calls `check`, which may throw.
  void admit(Admission::Request& request, absl::FunctionRef<void()> check);

  /// Brings a team up to `wanted` workers, as far as it can. For null it takes a free team, or returns null
  /// if it may have no worker. The workers of an admitted run count against the budget until they are
  /// disbanded.
  Team* staff(Team* team, int wanted, bool is_admitted);
  void disband(Team& team, bool is_admitted);

 private:
  int acquire_workers(int wanted);
  bool disband_parked_teams();
  size_t grow_to(size_t wanted);
  void forget_workers();

  int threads_;
  bool is_elastic_;
  PoolState shared_;
  std::mutex mutex_;
  bool has_warned_ = false;
  std::atomic<size_t> size_{0};
  std::array<std::unique_ptr<Worker>, kMaxThreads> workers_;
  AfterFork after_fork_{[this] { forget_workers(); }};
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
