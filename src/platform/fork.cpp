#include "platform/fork.h"

#include <pthread.h>

#include <atomic>
#include <utility>

#include "base/fail.h"

namespace graphopt {
namespace {

std::atomic<int> busy_calls = 0;

// Written only while the process has one thread.
bool is_torn = false;
uint64_t depth = 0;

}  // namespace

bool is_torn_by_fork() { return is_torn; }

uint64_t fork_depth() { return depth; }

std::mutex& fork_barrier() {
  static constinit std::mutex barrier;
  return barrier;
}

Busy::Busy() {
  if (is_torn) refuse();
  ++busy_calls;
}

Busy::~Busy() { --busy_calls; }

void Busy::refuse() {
  fail(ErrorCode::Unsupported,
       "this process was forked while a thread was at work in graphopt, and so cannot use it; fork while it "
       "is idle, or start a new program");
}

AfterFork* AfterFork::first = nullptr;

const bool AfterFork::kIsRegistered =
    ::pthread_atfork([] { fork_barrier().lock(); }, [] { fork_barrier().unlock(); }, repair_all) == 0;

AfterFork::AfterFork(std::function<void()> repair) : repair_(std::move(repair)) {
  const std::scoped_lock lock(fork_barrier());
  next_ = std::exchange(first, this);
}

AfterFork::~AfterFork() {
  const std::scoped_lock lock(fork_barrier());
  AfterFork** place = &first;
  while (*place != this) place = &(*place)->next_;
  *place = next_;
}

void AfterFork::repair_all() noexcept {
  ++depth;
  is_torn |= busy_calls > 0;
  for (const AfterFork* each = first; each != nullptr; each = each->next_) each->repair_();
  fork_barrier().unlock();
}

}  // namespace graphopt
