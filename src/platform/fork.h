#pragma once

#include <cstdint>
#include <functional>
#include <mutex>

// The child of fork() has one thread, and every lock as it stood. If no thread was busy in the library, no
// lock of ours or of a dependency is held, and the child only has to forget the threads that it lacks.
// Otherwise the child is torn: it refuses all work, and frees nothing that has a lock.

namespace graphopt {

bool is_torn_by_fork();

/// How many times this process and its ancestors were forked off, since the library was loaded.
uint64_t fork_depth();

/// fork() waits for this, so what it guards is whole in the child. Hold it briefly, and call no user's code.
std::mutex& fork_barrier();

/// Marks a time in which this thread may hold locks.
class Busy {
 public:
  /// In a torn child it is an Error.
  Busy();
  ~Busy();
  Busy(const Busy&) = delete;
  Busy& operator=(const Busy&) = delete;

  [[noreturn]] static void refuse();
};

/// While it lives, `repair` is called in each child, before fork() returns there. Make it its owner's last
/// member.
class AfterFork {
 public:
  explicit AfterFork(std::function<void()> repair);
  ~AfterFork();
  AfterFork(const AfterFork&) = delete;
  AfterFork& operator=(const AfterFork&) = delete;

 private:
  static void repair_all() noexcept;

  static const bool kIsRegistered;
  static AfterFork* first;

  std::function<void()> repair_;
  AfterFork* next_ = nullptr;
};

}  // namespace graphopt
