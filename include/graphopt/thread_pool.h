#pragma once

#include <graphopt/export.h>

#include <chrono>
#include <memory>
#include <vector>

namespace graphopt {

struct ThreadPoolOptions {
  /// How many threads may compute at once, callers included. 0 takes the number of `cores`, or without those
  /// one for each physical core that the affinity mask and the cgroup quota allow.
  int threads = 0;

  /// The pool's threads stay on these, and so does a caller while it is in a session. Empty, nothing is
  /// pinned.
  std::vector<int> cores;

  /// How long a thread without work looks for more before it sleeps. At most a second.
  std::chrono::microseconds spin{300};
};

/// Threads for the sessions that are given it as SessionOptions::pool. They end with the last of those.
class GRAPHOPT_API ThreadPool {
 public:
  /// Refuses a core that the affinity masks of both the process and the calling thread leave out.
  explicit ThreadPool(const ThreadPoolOptions& options = {});
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int threads() const;

 private:
  friend class ScopedPool;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace graphopt
