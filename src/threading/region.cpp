#include "threading/region.h"

#include <algorithm>
#include <utility>

#include "threading/pool.h"

namespace graphopt {

Region::~Region() {
  if (Team* team = resume()) pool_.disband(*team, is_admitted_);
}

Team* Region::resume() {
  Team* team = std::exchange(parked_, nullptr);
  return team != nullptr && team->take_if_parked_by(*this) ? team : nullptr;
}

void Region::run(Job& job, int threads) {
  Team* team = pool_.staff(resume(), threads - 1, is_admitted_);
  if (team == nullptr) {
    const Job::Scope scope(job);
    for (size_t index = 0, previous = Job::kNoTask; index < job.count(); previous = index++)
      job.run_task(index, previous, 0);
    return;
  }
  team->run(job, std::min(threads, team->workers() + 1), pool_.spin());
  if (is_admitted_ && team->workers() > 0 && !pool_.admission().is_contended()) {
    team->park(*this);
    parked_ = team;
  } else {
    pool_.disband(*team, is_admitted_);
  }
}

}  // namespace graphopt
