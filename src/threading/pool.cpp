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
/// core that any of its callers may use. It counts SMT siblings too, which concurrent runs can fill.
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
  Pool pool_{{.threads = usable_processors()}, /*is_elastic=*/true};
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

Pool::~Pool() {
  for (size_t i = 0; i < size_; ++i) workers_[i]->stop();
}

void Pool::admit(Admission::Request& request, absl::FunctionRef<void()> check) {
  constexpr std::chrono::microseconds kPollInterval{50};
  if (!admission().wait_until_admitted(request, check)) return;
  // Workers that are in a job keep their part of the budget until it ends.
  while (admission().is_overdrawn()) {
    if (disband_parked_teams()) continue;
    check();
    std::this_thread::sleep_for(kPollInterval);
  }
}

Team* Pool::staff(Team* team, int wanted, bool is_admitted) {
  if (!is_elastic_) wanted = std::min(wanted, threads_ - 1);
  const int present = team != nullptr ? team->workers() : 0;
  if (present >= wanted) return team;
  int allowed = is_admitted ? acquire_workers(wanted - present)
                            : std::clamp(std::max(threads_ - 1, wanted) - admission().callers(), 0, wanted);
  if (allowed == 0) return team;
  const size_t size =
      grow_to(std::max(present + allowed, std::min(admission().busy_workers(), threads_ - 1)));
  for (size_t i = 0; i < size && team == nullptr; ++i) {
    if (shared_.teams[i]->take_if_free()) team = shared_.teams[i].get();
  }
  // In a fixed order, so that a lone caller's workers have the same numbers in every run.
  for (size_t i = 0; i < size && team != nullptr && allowed > 0; ++i) {
    if (team->recruit(*workers_[i])) --allowed;
  }
  if (is_admitted && allowed > 0) admission().release_workers(allowed);
  return team;
}

void Pool::disband(Team& team, bool is_admitted) {
  const int workers = team.workers();
  team.disband();
  if (is_admitted) admission().release_workers(workers);
}

int Pool::acquire_workers(int wanted) {
  const int granted = admission().acquire_workers(wanted);
  if (granted == wanted || !disband_parked_teams()) return granted;
  return granted + admission().acquire_workers(wanted - granted);
}

/// A run in a long serial step would otherwise keep its workers from the others. Returns whether there were
/// any.
bool Pool::disband_parked_teams() {
  bool has_found = false;
  for (size_t i = 0; i < size_ && admission().busy_workers() > 0; ++i) {
    if (!shared_.teams[i]->take_if_parked()) continue;
    disband(*shared_.teams[i], /*is_admitted=*/true);
    has_found = true;
  }
  return has_found;
}

size_t Pool::grow_to(size_t wanted) {
  if (!is_elastic_) wanted = std::min<size_t>(wanted, threads_ - 1);
  if (size_ >= wanted) return size_;
  const std::scoped_lock lock(mutex_);
  try {
    for (; size_ < wanted; ++size_) {
      shared_.teams[size_] = std::make_unique<Team>(static_cast<uint16_t>(size_));
      workers_[size_] = std::make_unique<Worker>(shared_);
    }
  } catch (const std::exception& fault) {
    // Fewer threads are slower, but give the same result.
    if (!std::exchange(has_warned_, true))
      log_message(LogLevel::Warning, [&] { return text("cannot start a thread: {}", fault.what()); });
  }
  return size_;
}

// The child lacks their threads, and so cannot stop them. The next job starts new ones, with new teams.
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
