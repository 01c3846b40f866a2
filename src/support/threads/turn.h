#pragma once

#include "support/threads/seats.h"

namespace graphopt {

/// A run's place among the seats of the current pool. One inside another, as in a custom op, uses the
/// outer's.
class Turn {
 public:
  Turn(int priority, int threads);
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  /// Whether the calling thread has a turn among these seats.
  static bool is_among(const Seats& seats);

  /// Before each step: waits, as Seats::keep_seated() does, if the thread has a turn and others go first.
  static void wait(FunctionRef<void()> check);

 private:
  Seats::Claim claim_;
  Seats* seats_ = nullptr;
};

}  // namespace graphopt
