#include "threading/worker.h"

#include <utility>

#include "platform/start_thread.h"
#include "threading/spin.h"

namespace graphopt {

Worker::Worker(PoolState& pool) : shared_(pool), thread_(start_thread("graphopt", [this] { serve(); })) {
  pool.cores.pin(thread_.native_handle());
  finish_waking();
}

void Worker::stop() {
  is_ending_ = true;
  wake();
  thread_.join();
}

bool Worker::assign(Assignment assignment) {
  Assignment seen = assignment_;
  return seen.thread == 0 && assignment_.compare_exchange_strong(seen, assignment);
}

// After a sleep it spins anew, even if it came too late: that job still means that more are coming.
void Worker::serve() {
  wait_until_woken();
  for (Call last{}; !is_ending_;) {
    std::optional<Call> call;
    const auto is_wanted = [&] {
      call = call_after(last);
      return call || is_ending_;
    };
    spin_until(shared_.spin, [&] { return is_wanted() || shared_.admission.is_full(); });
    if (!call) sleep_unless(is_wanted);
    if (!call) continue;
    last = *call;
    shared_.teams[last.assignment.team]->work(last.range, last.assignment.thread);
  }
}

std::optional<Worker::Call> Worker::call_after(const Call& last) const {
  const Assignment assignment = assignment_;
  if (assignment.thread == 0) return std::nullopt;
  const Team::Range range = shared_.teams[assignment.team]->published();
  const bool is_new =
      range.first < range.end && (assignment != last.assignment || range.end != last.range.end);
  // If it was dismissed meanwhile, another worker may have its number in this job.
  if (!is_new || assignment.thread >= range.threads || assignment_.load() != assignment) return std::nullopt;
  return Call{assignment, range};
}

// First announced and then checked, so that a job that is published now either is seen or sees this.
void Worker::sleep_unless(absl::FunctionRef<bool()> is_wanted) {
  state_ = State::Asleep;
  State asleep = State::Asleep;
  if (is_wanted() && state_.compare_exchange_strong(asleep, State::Awake)) return;
  wait_until_woken();
}

void Worker::wake() {
  State seen = state_;
  if (seen == State::Asleep && state_.compare_exchange_strong(seen, State::BeingWoken)) finish_waking();
}

/// In a virtual machine an idle core looks taken, so Linux wakes a thread on its waker's core and can leave
/// both there for a tenth of a second. That core is barred to it until it is awake.
void Worker::finish_waking() {
  const Cores usual = Cores::of(thread_.native_handle());
  if (usual.without_current().pin(thread_.native_handle())) unsteered_ = usual;
  state_ = State::Awake;
  state_.notify_one();
}

void Worker::wait_until_woken() {
  for (State seen = state_; seen != State::Awake; seen = state_) state_.wait(seen);
  std::exchange(unsteered_, {}).pin(::pthread_self());
}

}  // namespace graphopt
