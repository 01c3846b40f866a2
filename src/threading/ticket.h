#pragma once

#include "threading/admission.h"

namespace graphopt {

/// A run's request for admission to the current pool. A nested run, as in a custom op, uses the outer run's.
class Ticket {
 public:
  Ticket(int priority, int threads);
  ~Ticket();
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  /// Whether the calling thread holds a ticket for this pool.
  static bool is_held_in(const Admission& admission);

  /// Called before each step. Blocks while other runs take precedence over this thread's ticket.
  static void wait(absl::FunctionRef<void()> check);

 private:
  Admission::Request request_;
  Admission* admission_ = nullptr;
};

}  // namespace graphopt
