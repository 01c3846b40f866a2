#include "threading/worker.h"

#include <utility>

#include "platform/start_thread.h"

namespace graphopt {
namespace {

thread_local bool is_in_task = false;

void relax() {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Returns whether `ready` came true in that time.
template <class Predicate>
bool spin_until(std::chrono::microseconds time, const Predicate& ready) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  do {
    for (int i = 0; i < 32; ++i, relax()) {
      if (ready()) return true;
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

void Job::drain() noexcept {
  is_in_task = true;
  try {
    for (size_t index = next++; index < count; index = next++) task(index);
  } catch (...) {
    if (!failed.test_and_set()) failure = std::current_exception();
  }
  is_in_task = false;
}

bool Job::is_draining() { return is_in_task; }

// A worker that takes long has often lost its core, and can have this one once the caller sleeps.
void PoolState::wait_for_workers(const Job& job) {
  if (spin_until(spin, [&] { return job.workers == 0; })) return;
  for (uint32_t seen = departures; job.workers != 0; seen = departures) departures.wait(seen);
}

Worker::Worker(PoolState& pool) : shared_(pool) {
  const std::scoped_lock lock(mutex_);
  thread_ = start_thread("graphopt", [this] { serve(); });
  pool.cores.pin(thread_.native_handle());
  steer_away();
}

Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

bool Worker::offer(Job* job) {
  void* idle = nullptr;
  if (!mailbox_.compare_exchange_strong(idle, job)) return false;
  if (is_asleep_) {
    const std::scoped_lock lock(mutex_);
    if (is_asleep_) steer_away();
    wake_.notify_one();
  }
  return true;
}

bool Worker::retract(Job* job) {
  void* posted = job;
  return mailbox_.compare_exchange_strong(posted, nullptr);
}

void Worker::serve() {
  {
    const std::scoped_lock lock(mutex_);
    stop_steering();
  }
  while (!is_ending_) {
    wait_for_mail();
    void* mail = mailbox_;
    if (mail == nullptr || !mailbox_.compare_exchange_strong(mail, this)) continue;
    Job& job = *static_cast<Job*>(mail);
    job.mode.apply();
    job.drain();
    mailbox_ = nullptr;
    --job.workers;  // The job may be gone from here on.
    ++shared_.departures;
    shared_.departures.notify_all();
  }
}

// It may return without mail: a job that was taken back before the thread woke still means that more are
// coming.
void Worker::wait_for_mail() {
  const auto is_wanted = [this] { return mailbox_ != nullptr || is_ending_; };
  spin_until(shared_.spin, [&] { return is_wanted() || shared_.admission.is_full(); });
  if (is_wanted()) return;
  std::unique_lock lock(mutex_);
  is_asleep_ = true;
  if (!is_wanted()) wake_.wait(lock);
  is_asleep_ = false;
  stop_steering();
}

/// In a virtual machine an idle core looks taken, so Linux wakes a thread on its waker's core and can leave
/// both there for a tenth of a second. That core is barred to it until it is awake.
void Worker::steer_away() {
  if (unsteered_.count() > 0) return;
  const Cores usual = Cores::of(thread_.native_handle());
  if (usual.without_current().pin(thread_.native_handle())) unsteered_ = usual;
}

void Worker::stop_steering() { std::exchange(unsteered_, {}).pin(::pthread_self()); }

}  // namespace graphopt
