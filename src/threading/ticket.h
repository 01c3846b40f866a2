#pragma once

#include "threading/admission.h"

namespace graphopt {

/// A run's place among the seats of the current pool. One inside another, as in a custom op, uses the
/// outer's.
class Ticket {
 public:
  Ticket(int priority, int threads);
  ~Ticket();
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  /// Whether the calling thread has a turn among these seats.
  static bool is_among(const Admission& seats);

  /// Before each step: waits, as Seats::keep_seated() does, if the thread has a turn and others go first.
  static void wait(absl::FunctionRef<void()> check);

 private:
  Admission::Claim claim_;
  Admission* seats_ = nullptr;
};

}  // namespace graphopt
