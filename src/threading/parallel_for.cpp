#include "threading/parallel_for.h"

#include <algorithm>

#include "threading/pool.h"
#include "threading/ticket.h"

namespace graphopt {
namespace {

thread_local const JobRunner* diverted_runner = nullptr;

}  // namespace

void parallel_for(size_t count, int threads, Job::Body body) {
  const auto used = static_cast<int>(std::min<size_t>(count, threads));
  if (used <= 1 || Job::is_in_task()) {
    for (size_t index = 0, previous = Job::kNoTask; index < count; previous = index++)
      body(index, previous, 0);
    return;
  }
  Job job(count, body);
  Pool& pool = Pool::current();
  if (diverted_runner != nullptr) {
    (*diverted_runner)(job, used);
  } else if (Region* region = Ticket::region_in(pool)) {
    region->run(job, used);
  } else {
    Region(pool, /*is_admitted=*/false).run(job, used);
  }
  job.rethrow_failure();
}

void divert_jobs(const JobRunner* runner) { diverted_runner = runner; }

}  // namespace graphopt
