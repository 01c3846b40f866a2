#include "threading/workers.h"

#include "threading/parallel_for.h"

namespace graphopt {

bool Workers::in_task() { return Job::is_in_task(); }

void Workers::run(size_t count, absl::FunctionRef<void(size_t)> task) const {
  parallel_for(count, threads_,
               [task](size_t index, size_t /*previous*/, size_t /*thread*/) { task(index); });
}

}  // namespace graphopt
