#include "threading/pool.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "platform/library_call.h"
#include "platform/log.h"
#include "threading/cpu_limits.h"

namespace graphopt {
namespace {

thread_local Pool* scoped_pool = nullptr;

int threads_for(const ThreadPoolOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads)
    fail(ErrorCode::InvalidArgument, "a pool's threads are {}; they may be 1 to {}, or 0 for all",
         options.threads, kMaxThreads);
  if (options.spin.count() < 0 || options.spin > std::chrono::seconds(1))
    fail(ErrorCode::InvalidArgument, "a pool's spin is {} microseconds; it may be 0 to a second",
         options.spin.count());
  if (options.threads > 0) return options.threads;
  return options.cores.empty() ? usable_threads() : Cores::listed(options.cores).count();
}

/// A program may pin each of its threads to a core of its own. So the shared pool admits a thread for every
/// core that any of its callers may use.
class SharedPool {
 public:
  Pool& for_this_thread() {
    thread_local bool is_counted = false;
    if (std::exchange(is_counted, true)) return pool_;
    const std::scoped_lock lock(mutex_);
    cores_.add(Cores::allowed());
    pool_.admission().widen_to(std::min(cores_.count(), quota_));
    return pool_;
  }

 private:
  Pool pool_{{}, /*is_elastic=*/true};
  int quota_ = cgroup_cpu_quota().value_or(kMaxThreads);
  std::mutex mutex_;
  Cores cores_;
};

}  // namespace

struct __attribute__((visibility("hidden"))) ThreadPool::State {
  explicit State(const ThreadPoolOptions& options) : pool(options, /*is_elastic=*/false) {}

  Pool pool;
};

ThreadPool::ThreadPool(const ThreadPoolOptions& options)
    : state_(library_call([&] { return std::make_unique<State>(options); })) {}

ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return state_->pool.threads(); }

Pool& Pool::current() {
  if (scoped_pool != nullptr) return *scoped_pool;
  // Never destroyed, so that a static object's destructor can still run a model.
  static SharedPool& shared = *new SharedPool;
  return shared.for_this_thread();
}

Pool::Pool(const ThreadPoolOptions& options, bool is_elastic)
    : threads_(threads_for(options)),
      is_elastic_(is_elastic),
      shared_{Admission(threads_, is_elastic), options.spin, Cores::listed(options.cores)} {
  if (!is_elastic) grow_to(threads_);
}

void Pool::run(Job& job, int wanted_workers, bool is_admitted) {
  Admission& admission = shared_.admission;
  const int spare = std::max(threads_ - 1, wanted_workers) - admission.callers();
  const int allowed =
      is_admitted ? admission.acquire_workers(wanted_workers) : std::clamp(spare, 0, wanted_workers);
  const size_t size = grow_to(std::max(allowed, std::min(admission.busy_workers(), threads_ - 1)));
  size_t asked = 0;
  for (int posted = 0; asked < size && posted < allowed; ++asked) {
    ++job.workers;
    if (workers_[asked]->offer(&job)) {
      ++posted;
    } else {
      --job.workers;
    }
  }
  job.drain();
  for (size_t i = 0; i < asked; ++i) {
    if (workers_[i]->retract(&job)) --job.workers;
  }
  shared_.wait_for_workers(job);
  if (is_admitted) admission.release_workers(allowed);
}

size_t Pool::grow_to(size_t wanted) {
  if (!is_elastic_) wanted = std::min<size_t>(wanted, threads_ - 1);
  if (size_ >= wanted) return size_;
  const std::scoped_lock lock(mutex_);
  try {
    for (; size_ < wanted; ++size_) workers_[size_] = std::make_unique<Worker>(shared_);
  } catch (const std::exception& fault) {
    // Fewer threads are slower, but give the same result.
    if (!std::exchange(has_warned_, true))
      log_message(LogLevel::Warning, [&] { return text("cannot start a thread: {}", fault.what()); });
  }
  return size_;
}

// Their destructors would wait for threads that the child lacks. The next job starts new ones.
void Pool::forget_workers() {
  for (std::unique_ptr<Worker>& worker : workers_) std::ignore = worker.release();
  size_ = 0;
}

ScopedPool::ScopedPool(const ThreadPool* pool)
    : outer_(std::exchange(scoped_pool, pool != nullptr ? &pool->state_->pool : nullptr)) {
  if (pool == nullptr || scoped_pool->cores().count() == 0) return;
  const Cores own = Cores::of(::pthread_self());
  if (own != scoped_pool->cores() && scoped_pool->cores().pin(::pthread_self())) unpinned_ = own;
}

ScopedPool::~ScopedPool() {
  scoped_pool = outer_;
  unpinned_.pin(::pthread_self());
}

}  // namespace graphopt
