#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

#include "platform/memory.h"
#include "target/tasks.h"
#include "threading/workers.h"

namespace graphopt::cpu {

/// One of `parts` nearly equal parts of a count.
struct Share {
  Share(size_t first, size_t past) : begin(first), end(past) {}
  Share(size_t total, size_t parts, size_t part)
      : begin(total * part / parts), end(total * (part + 1) / parts) {}
  size_t size() const { return end - begin; }

  size_t begin;
  size_t end;
};

/// A phase that calls body(call, begin, end) on parts of [0, items). Its results must not depend on the
/// parts.
template <class Body>
target::Phase split(size_t items, double microseconds, int threads, Body body) {
  const size_t tasks = target::tasks_for(items, microseconds, threads);
  return {.tasks = tasks,
          .microseconds = microseconds,
          .run = [=, body = std::move(body)](const target::KernelCall& call, const target::Task& task) {
            const Share share(items, tasks, task.index);
            body(call, share.begin, share.end);
          }};
}

/// Work stealing over numbered tasks, whose results do not depend on the thread. Each thread starts with its
/// own contiguous range, whose data it tends to have in cache from the step before, and then steals from the
/// others.
class Tasks {
 public:
  Tasks(size_t count, Workers workers)
      : count_(count),
        threads_(threads_for(count, workers)),
        shares_(std::min(threads_, kMostShares)),
        workers_(workers) {
    for (size_t i = 0; i < shares_; ++i) cursors_[i].next = Share(count, shares_, i).begin;
  }

  static size_t threads_for(size_t count, Workers workers) {
    return std::min<size_t>(count, workers.threads());
  }

  /// Calls body(thread) on each thread, which then calls drain().
  void start(absl::FunctionRef<void(size_t)> body) { workers_.run(threads_, body); }

  template <class Body>
  void drain(size_t thread, const Body& body) {
    for (size_t turn = 0; turn < shares_; ++turn) {
      const size_t share = (thread + turn) % shares_;
      const size_t end = Share(count_, shares_, share).end;
      const auto take = [&] {
        return std::atomic_ref(cursors_[share].next).fetch_add(1, std::memory_order_relaxed);
      };
      for (size_t task = take(); task < end; task = take()) body(task);
    }
  }

  /// Calls body(task, thread) for all of them.
  template <class Body>
  void run(const Body& body) {
    start([&](size_t thread) { drain(thread, [&](size_t task) { body(task, thread); }); });
  }

 private:
  static constexpr size_t kMostShares = 64;

  struct alignas(kAlignment) Cursor {
    size_t next;
  };

  size_t count_;
  size_t threads_;
  size_t shares_;
  Workers workers_;
  std::array<Cursor, kMostShares> cursors_;
};

}  // namespace graphopt::cpu
