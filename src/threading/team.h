#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "threading/job.h"
#include "threading/shares.h"
#include "threading/workers.h"

namespace graphopt {

class Region;
class Worker;

inline constexpr size_t kCacheLine = 64;

/// The workers of one parallel region, and the memory through which its caller gives them jobs.
///
/// A team numbers its tasks in one sequence that never restarts. So a job is published by storing the end of
/// its range, no cursor is ever reset, and a worker that comes too late finds every cursor past the range
/// that it saw. It touches the job only while it holds a task, and the pool keeps its teams for good, so the
/// caller waits for tasks and never for workers.
class Team {
 public:
  /// A job as the workers see it.
  struct Range {
    uint64_t first;
    uint64_t end;
    size_t threads;
  };

  /// Waking takes system calls, so the threads form a tree, in which each wakes this many.
  static constexpr size_t kChildren = 4;

  explicit Team(uint16_t number) : number_(number) {}

  // A team is free, in use by one thread, or parked by a region between its jobs. Each of these three returns
  // whether the calling thread now has the use of it.
  bool take_if_free() { return take_from(nullptr); }
  bool take_if_parked_by(const Region& region) { return take_from(&region); }
  bool take_if_parked();

  // For the thread that uses it.
  int workers() const { return workers_; }
  bool recruit(Worker& worker);
  void run(Job& job, size_t threads, std::chrono::microseconds spin);
  void park(const Region& region) { holder_.store(&region, std::memory_order_release); }
  void disband();

  // For its workers. The range is empty while the next is being published.
  Range published() const;
  void work(const Range& range, size_t thread);

 private:
  struct alignas(kCacheLine) Cursor {
    /// The number of the next task from `begin` to `end`, unless all are taken.
    std::optional<uint64_t> claim(uint64_t begin, uint64_t end);

    std::atomic<uint64_t> next = 0;
    std::atomic<uint32_t> finished = 0;  // Over all jobs; it wraps around.
  };

  bool take_from(const void* holder) { return holder_.compare_exchange_strong(holder, this); }
  void wake_children(size_t thread, size_t threads);
  void wait_for(size_t share, std::chrono::microseconds spin);

  // The line that the workers watch.
  alignas(kCacheLine) std::atomic<uint64_t> end_ = 0;
  std::atomic<uint64_t> first_ = 0;
  std::atomic<size_t> threads_ = 0;
  Job* job_ = nullptr;
  std::atomic<bool> is_caller_asleep_ = false;

  alignas(kCacheLine) std::atomic<const void*> holder_ = nullptr;  // Null, `this` or a Region.
  uint16_t number_;
  int workers_ = 0;
  std::array<uint32_t, Shares::kMost> dealt_{};  // What each `finished` must reach.

  std::array<Cursor, Shares::kMost> cursors_;
  std::array<std::atomic<Worker*>, kMaxThreads> members_{};  // By thread number; the caller is 0.
};

}  // namespace graphopt
