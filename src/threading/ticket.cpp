#include "threading/ticket.h"

#include "threading/pool.h"

namespace graphopt {
namespace {

thread_local Ticket* current_ticket = nullptr;

}  // namespace

Ticket::Ticket(int priority, int threads) : request_{priority, threads} {
  if (current_ticket != nullptr || Job::is_draining()) return;
  admission_ = &Pool::current().admission();
  admission_->join(request_);
  current_ticket = this;
}

Ticket::~Ticket() {
  if (admission_ == nullptr) return;
  current_ticket = nullptr;
  admission_->leave(request_);
}

bool Ticket::is_held_in(const Admission& admission) {
  return current_ticket != nullptr && current_ticket->admission_ == &admission;
}

void Ticket::wait(absl::FunctionRef<void()> check) {
  if (current_ticket != nullptr && !Job::is_draining())
    current_ticket->admission_->wait_until_admitted(current_ticket->request_, check);
}

}  // namespace graphopt
