#include "threading/ticket.h"

#include "threading/pool.h"

namespace graphopt {
namespace {

thread_local Ticket* current_ticket = nullptr;

}  // namespace

Ticket::Ticket(int priority, int threads) : claim_{priority, threads} {
  if (current_ticket != nullptr || Job::is_draining()) return;
  seats_ = &Pool::current().seats();
  seats_->join(claim_);
  current_ticket = this;
}

Ticket::~Ticket() {
  if (seats_ == nullptr) return;
  current_ticket = nullptr;
  seats_->leave(claim_);
}

bool Ticket::is_among(const Admission& seats) {
  return current_ticket != nullptr && current_ticket->seats_ == &seats;
}

void Ticket::wait(absl::FunctionRef<void()> check) {
  if (current_ticket != nullptr && !Job::is_draining())
    current_ticket->seats_->keep_seated(current_ticket->claim_, check);
}

}  // namespace graphopt
