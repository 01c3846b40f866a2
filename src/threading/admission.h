#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include <absl/functional/function_ref.h>

namespace graphopt {

/// The right to compute, of which a pool has one for each core. A run's caller needs a seat, and the seats
/// that are left go to helpers. Nothing here allocates.
///
/// Seats go by priority and then by arrival. A lower priority gets only those that the higher ones could not
/// use, even with all their threads.
class Admission {
 public:
  /// One run, on its caller's stack.
  struct Claim {
    int priority;
    int threads;

    std::atomic<bool> is_due = false;
    bool is_seated = false;
    std::chrono::steady_clock::time_point seated_at;
    Claim* next = nullptr;
  };

  /// `stretches` gives a run that asks for more threads than there are seats its wish.
  Admission(int count, bool stretches) : usual_count_(count), stretches_(stretches), count_(count) {}

  void widen_to(int count);

  void join(Claim& claim);
  void leave(Claim& claim);

  /// Returns once the claim has a seat, which it may first have to give up. While it waits it calls `check`,
  /// which may throw, every millisecond.
  void keep_seated(Claim& claim, absl::FunctionRef<void()> check);

  /// Takes up to `wanted` seats for helpers, and returns how many.
  int hire(int wanted);
  void dismiss(int helpers) { hired_ -= helpers; }

  int hired() const { return hired_; }
  int callers() const { return reserved_; }
  bool is_full() const { return reserved_ >= count_; }

 private:
  void enqueue(Claim& claim);
  void dequeue(Claim& claim);
  void assign();

  std::mutex mutex_;
  std::condition_variable changed_;
  Claim* first_ = nullptr;
  int usual_count_;
  bool stretches_;

  // Written under the mutex.
  std::atomic<int> count_;
  std::atomic<int> seated_ = 0;
  std::atomic<int> reserved_ = 0;  // Seated or due.
  std::atomic<bool> has_waiters_ = false;

  std::atomic<int> hired_ = 0;
};

}  // namespace graphopt
