#pragma once

#include <pthread.h>
#include <sched.h>

#include <span>

namespace graphopt {

/// A set of logical processors. An empty one stands for an unknown mask, and pins nothing.
class Cores {
 public:
  static Cores of(pthread_t thread);

  /// Those of the main thread and of the calling one.
  static Cores allowed();

  /// Refuses one that is not allowed.
  static Cores listed(std::span<const int> numbers);

  int count() const { return CPU_COUNT(&set_); }
  void add(const Cores& more) { CPU_OR(&set_, &set_, &more.set_); }
  Cores without_current() const;

  /// Returns whether it did.
  bool pin(pthread_t thread) const;

  friend bool operator==(const Cores& a, const Cores& b) { return CPU_EQUAL(&a.set_, &b.set_); }

 private:
  bool contains(int core) const { return core >= 0 && core < CPU_SETSIZE && CPU_ISSET(core, &set_); }

  cpu_set_t set_{};
};

}  // namespace graphopt
