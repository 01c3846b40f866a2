#include "threading/workers.h"

#include "threading/pool.h"
#include "threading/ticket.h"

namespace graphopt {

bool Workers::in_task() { return Job::is_draining(); }

void Workers::run(size_t count, absl::FunctionRef<void(size_t)> task) const {
  const auto threads = static_cast<int>(std::min<size_t>(count, threads_));
  if (threads <= 1 || in_task()) {
    for (size_t index = 0; index < count; ++index) task(index);
    return;
  }
  Job job{count, task};
  Pool& pool = Pool::current();
  pool.run(job, threads - 1, Ticket::is_held_in(pool.admission()));
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace graphopt
