#include "threading/ticket.h"

#include "threading/pool.h"

namespace graphopt {
namespace {

thread_local Ticket* current_ticket = nullptr;

}  // namespace

Ticket::Ticket(int priority, int threads) : request_{priority, threads} {
  if (current_ticket != nullptr || Job::is_in_task()) return;
  Pool& pool = Pool::current();
  pool.admission().join(request_);
  region_.emplace(pool, /*is_admitted=*/true);
  current_ticket = this;
}

Ticket::~Ticket() {
  if (!region_) return;
  current_ticket = nullptr;
  Admission& admission = region_->pool().admission();
  region_.reset();
  admission.leave(request_);
}

Region* Ticket::region_in(const Pool& pool) {
  if (current_ticket == nullptr) return nullptr;
  std::optional<Region>& region = current_ticket->region_;
  return region && &region->pool() == &pool ? &*region : nullptr;
}

void Ticket::wait(absl::FunctionRef<void()> check) {
  if (current_ticket != nullptr && current_ticket->region_ && !Job::is_in_task())
    current_ticket->region_->pool().admit(current_ticket->request_, check);
}

}  // namespace graphopt
