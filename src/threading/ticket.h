#pragma once

#include <optional>

#include "threading/admission.h"
#include "threading/region.h"

namespace graphopt {

/// A run's request for admission to the current pool, and its parallel region. A nested run, as in a custom
/// op, uses the outer run's.
class Ticket {
 public:
  Ticket(int priority, int threads);
  ~Ticket();
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  /// That of the calling thread's ticket, if it holds one for this pool.
  static Region* region_in(const Pool& pool);

  /// Called before each step. Blocks while other runs take precedence over this thread's ticket.
  static void wait(absl::FunctionRef<void()> check);

 private:
  Admission::Request request_;
  std::optional<Region> region_;  // None for a nested run.
};

}  // namespace graphopt
