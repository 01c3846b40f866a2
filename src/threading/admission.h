#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include <absl/functional/function_ref.h>

namespace graphopt {

/// Admission control: it keeps the threads that compute in a pool within its number of cores. Each admitted
/// run counts one thread, its caller, and workers get the rest of the budget. Nothing here allocates.
///
/// Runs are admitted by priority and then by arrival. A lower priority gets only the part of the budget that
/// the higher ones could not use, even with all their threads.
class Admission {
 public:
  /// One run, on its caller's stack.
  struct Request {
    int priority;
    int threads;

    std::atomic<bool> is_eligible = false;
    bool is_admitted = false;
    std::chrono::steady_clock::time_point admitted_at;
    Request* next = nullptr;
  };

  /// With `is_elastic`, the budget grows while a run asks for more threads than `count`.
  Admission(int count, bool is_elastic) : usual_count_(count), is_elastic_(is_elastic), count_(count) {}

  void widen_to(int count);

  void join(Request& request);
  void leave(Request& request);

  /// Returns once the request is admitted. An admitted one may first have to yield to others. While it waits
  /// it calls `check`, which may throw, every millisecond. Returns whether it was admitted anew.
  bool wait_until_admitted(Request& request, absl::FunctionRef<void()> check);

  /// Takes up to `wanted` threads of the budget for workers, and returns how many.
  int acquire_workers(int wanted);
  void release_workers(int workers) { busy_workers_ -= workers; }

  int busy_workers() const { return busy_workers_; }
  int callers() const { return reserved_; }
  bool is_full() const { return reserved_ >= count_; }

  /// Whether the runs together could use more threads than the budget has.
  bool is_contended() const { return is_contended_; }

  /// Whether workers still hold a part of the budget that has gone to a newly admitted run.
  bool is_overdrawn() const { return busy_workers_ > 0 && admitted_ + busy_workers_ > count_; }

 private:
  void enqueue(Request& request);
  void dequeue(Request& request);
  void assign();

  std::mutex mutex_;
  std::condition_variable changed_;
  Request* first_ = nullptr;
  int usual_count_;
  bool is_elastic_;

  // Written under the mutex.
  std::atomic<int> count_;
  std::atomic<int> admitted_ = 0;
  std::atomic<int> reserved_ = 0;  // Admitted or eligible.
  std::atomic<bool> has_waiters_ = false;
  std::atomic<bool> is_contended_ = false;

  std::atomic<int> busy_workers_ = 0;
};

}  // namespace graphopt
