#include "support/threads/turn.h"

#include "support/threads/pool.h"

namespace graphopt {
namespace {

thread_local Turn* current_turn = nullptr;

}  // namespace

Turn::Turn(int priority, int threads) : claim_{priority, threads} {
  if (current_turn != nullptr || Job::is_draining()) return;
  seats_ = &Pool::current().seats();
  seats_->join(claim_);
  current_turn = this;
}

Turn::~Turn() {
  if (seats_ == nullptr) return;
  current_turn = nullptr;
  seats_->leave(claim_);
}

bool Turn::is_among(const Seats& seats) { return current_turn != nullptr && current_turn->seats_ == &seats; }

void Turn::wait(FunctionRef<void()> check) {
  if (current_turn != nullptr && !Job::is_draining())
    current_turn->seats_->keep_seated(current_turn->claim_, check);
}

}  // namespace graphopt
