#include "support/workers.h"

#include <pthread.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "support/float_mode.h"

namespace graphopt {
namespace {

// Long enough to bridge the gap between two steps of a run, short enough not to starve the host program.
constexpr std::chrono::microseconds kSpinTime{300};

thread_local bool running_task = false;

/// Returns whether `ready` came true within kSpinTime.
template <class Predicate>
bool spin_until(const Predicate& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 32; ++i) {
      if (ready()) return true;
#if defined(__x86_64__)
      _mm_pause();
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// One call of Workers::run(). It lives on the caller's stack.
struct Job {
  size_t count;
  FunctionRef<void(size_t)> task;
  FloatMode mode = FloatMode::current();
  std::atomic<size_t> next{0};
  std::atomic<int> helpers{0};
  std::atomic_flag failed;
  std::exception_ptr failure;

  void drain() noexcept {
    running_task = true;
    try {
      for (size_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
    running_task = false;
  }
};

/// A pool thread. Callers post jobs to its mailbox, and take back one that it has not begun.
class alignas(64) PoolThread {
 public:
  PoolThread() {
    const std::scoped_lock lock(mutex_);
    std::thread thread([this] { serve(); });
    handle_ = thread.native_handle();
    thread.detach();
    steer_away();
  }

  bool offer(Job* job) {
    void* idle = nullptr;
    if (!mailbox_.compare_exchange_strong(idle, job)) return false;
    if (asleep_) {
      const std::scoped_lock lock(mutex_);
      if (asleep_) steer_away();
      wake_.notify_one();
    }
    return true;
  }

  bool retract(Job* job) {
    void* posted = job;
    return mailbox_.compare_exchange_strong(posted, nullptr);
  }

 private:
  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "graphopt");
    {
      const std::scoped_lock lock(mutex_);
      stop_steering();
    }
    while (true) {
      wait_for_mail();
      void* mail = mailbox_;
      if (mail == nullptr || !mailbox_.compare_exchange_strong(mail, this)) continue;
      Job& job = *static_cast<Job*>(mail);
      job.mode.apply();
      job.drain();
      mailbox_ = nullptr;
      --job.helpers;  // The job may be gone from here on.
    }
  }

  void wait_for_mail() {
    const auto has_mail = [this] { return mailbox_ != nullptr; };
    while (!spin_until(has_mail)) {
      std::unique_lock lock(mutex_);
      asleep_ = true;
      // One wait only: a job that was taken back before we woke still means that more are coming.
      if (!has_mail()) wake_.wait(lock);
      asleep_ = false;
      stop_steering();
    }
  }

  /// In a virtual machine an idle core looks taken, so Linux wakes a thread on its waker's core and can leave
  /// both there for a tenth of a second. That core is barred to it until it is awake.
  void steer_away() {
    cpu_set_t allowed;
    const int here = ::sched_getcpu();
    if (allowed_ || here < 0 || pthread_getaffinity_np(handle_, sizeof(allowed), &allowed) != 0) return;
    cpu_set_t others = allowed;
    CPU_CLR(here, &others);
    if (CPU_COUNT(&others) > 0 && pthread_setaffinity_np(handle_, sizeof(others), &others) == 0)
      allowed_ = allowed;
  }

  void stop_steering() {
    if (allowed_) pthread_setaffinity_np(handle_, sizeof(*allowed_), &*allowed_);
    allowed_.reset();
  }

  std::atomic<void*> mailbox_{nullptr};  // Null when idle, a Job when posted, `this` when working.
  std::atomic<bool> asleep_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  pthread_t handle_{};
  std::optional<cpu_set_t> allowed_;  // While it is steered.
};

/// Grows to the largest thread count asked for. Its threads are never joined, so that a static object's
/// destructor can still run a model.
class Pool {
 public:
  constexpr Pool() = default;

  void run(Job& job, size_t wanted_helpers) {
    const size_t size = grow_to(wanted_helpers);
    size_t asked = 0;
    for (size_t hired = 0; asked < size && hired < wanted_helpers; ++asked) {
      ++job.helpers;
      if (threads_[asked]->offer(&job)) {
        ++hired;
      } else {
        --job.helpers;
      }
    }
    job.drain();
    for (size_t i = 0; i < asked; ++i) {
      if (threads_[i]->retract(&job)) --job.helpers;
    }
    const auto finished = [&] { return job.helpers == 0; };
    while (!spin_until(finished)) std::this_thread::yield();
  }

 private:
  size_t grow_to(size_t wanted) {
    if (size_ >= wanted) return size_;
    const std::scoped_lock lock(mutex_);
    try {
      for (; size_ < wanted; ++size_) threads_[size_] = new PoolThread;
    } catch (const std::system_error&) {
      return size_;  // Fewer threads are slower, but give the same result.
    }
    return size_;
  }

  std::mutex mutex_;
  std::atomic<size_t> size_{0};
  std::array<PoolThread*, kMaxThreads> threads_{};
};

constinit Pool pool;

}  // namespace

bool Workers::in_task() { return running_task; }

void Workers::run(size_t count, FunctionRef<void(size_t)> task) const {
  const size_t threads = std::min<size_t>(count, threads_);
  if (threads <= 1 || running_task) {
    for (size_t index = 0; index < count; ++index) task(index);
    return;
  }
  Job job{count, task};
  pool.run(job, threads - 1);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace graphopt
