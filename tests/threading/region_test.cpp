#include <algorithm>
#include <array>
#include <latch>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "base/fail.h"
#include "common/expectations.h"
#include "threading/parallel_for.h"
#include "threading/pool.h"
#include "threading/synchronization_cost.h"
#include "threading/ticket.h"

namespace graphopt {
namespace {

using testing::ElementsAre;

/// An admitted run of the calling thread.
struct AdmittedRun {
  AdmittedRun(const ThreadPool& pool, int threads) : scope(&pool), ticket(0, threads) {
    Ticket::wait([] {});
  }

  ScopedPool scope;
  Ticket ticket;
};

/// The tasks wait for each other, so it ends only if each gets a thread. Returns those, by their numbers.
std::vector<std::thread::id> gather_threads(int count) {
  std::vector<std::thread::id> threads(count);
  std::latch together(count);
  parallel_for(count, count, [&](size_t /*index*/, size_t /*previous*/, size_t thread) {
    threads.at(thread) = std::this_thread::get_id();
    together.arrive_and_wait();
  });
  return threads;
}

int busy_workers() { return Pool::current().admission().busy_workers(); }

TEST(Shares, TheCallerVisitsAllAndAWorkerFew) {
  const auto visits = [](size_t threads, size_t thread) {
    std::vector<size_t> all;
    while (const auto share = Shares(1000, threads).visit(thread, all.size())) all.push_back(*share);
    return all;
  };
  EXPECT_THAT(visits(5, 0), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(visits(2, 1), ElementsAre(1, 0));
  EXPECT_THAT(visits(16, 13), ElementsAre(13, 14, 15, 1, 5));
  EXPECT_THAT(visits(128, 127), ElementsAre(63, 0, 1, 3, 7, 15, 31));
  EXPECT_EQ(visits(128, 0).size(), Shares::kMost);
}

TEST(SynchronizationCost, SmallWorkGetsFewThreads) {
  EXPECT_EQ(threads_worth(0, 64), 1);
  EXPECT_EQ(threads_worth(2.9, 2), 1);
  EXPECT_EQ(threads_worth(3, 2), 2);
  EXPECT_EQ(threads_worth(8, 64), 8);
  EXPECT_EQ(threads_worth(1e300, 64), 64);
  EXPECT_EQ(threads_worth(1e6, 1), 1);
  EXPECT_EQ(synchronization_microseconds(1), 0);
  EXPECT_LT(synchronization_microseconds(2), synchronization_microseconds(16));
}

// With no spin the workers sleep between jobs, and the seventh is woken by the first.
TEST(Region, EachNumberKeepsItsThreadFromJobToJobAndFromRunToRun) {
  const ThreadPool pool({.threads = 7, .spin = {}});
  std::vector<std::thread::id> first;
  for (int run = 0; run < 3; ++run) {
    const AdmittedRun admitted(pool, 7);
    if (run == 0) first = gather_threads(7);
    for (const int threads : {2, 7, 3, 7})
      EXPECT_EQ(gather_threads(threads), std::vector(first.begin(), first.begin() + threads));
    EXPECT_EQ(busy_workers(), 6);
  }
  EXPECT_EQ(first[0], std::this_thread::get_id());
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 7);
  const ScopedPool scope(&pool);
  EXPECT_EQ(busy_workers(), 0);
}

// The first run is as if in a long serial step, so the second would hang if it had to wait for that to end.
TEST(Region, AnotherRunTakesTheWorkersThatARunHasParked) {
  const ThreadPool pool({.threads = 3});
  const AdmittedRun first(pool, 3);
  gather_threads(3);
  std::jthread([&] {
    const AdmittedRun second(pool, 3);
    gather_threads(2);
    EXPECT_EQ(busy_workers(), 0) << "runs that compete keep no workers";
  }).join();
  gather_threads(3);
  EXPECT_EQ(busy_workers(), 2);
}

TEST(Region, RunsThatFitTogetherKeepTheirOwnWorkers) {
  const ThreadPool pool({.threads = 4});
  const AdmittedRun first(pool, 2);
  const auto own = gather_threads(2);
  std::jthread([&] {
    const AdmittedRun second(pool, 2);
    EXPECT_NE(gather_threads(2)[1], own[1]);
    EXPECT_EQ(busy_workers(), 2);
  }).join();
  EXPECT_EQ(gather_threads(2), own);
}

TEST(Region, WorkersSeeTheCallersInterruptionOnlyInItsJobs) {
  const ThreadPool pool({.threads = 2});
  const AdmittedRun run(pool, 2);
  const auto check_on_worker = [] {
    std::latch together(2);
    parallel_for(2, 2, [&](size_t /*index*/, size_t /*previous*/, size_t thread) {
      together.arrive_and_wait();
      if (thread == 1) check_interruption();
    });
  };
  {
    const std::atomic<bool> cancel = true;
    const ScopedInterruption interruption({.cancel = &cancel});
    EXPECT_THAT(check_on_worker, fails_with(ErrorCode::Cancelled, "cancelled"));
  }
  EXPECT_NO_THROW(check_on_worker());
}

TEST(Region, TasksAfterAFailureAreSkipped) {
  const ThreadPool pool({.threads = 3});
  const AdmittedRun run(pool, 3);
  std::atomic<int> begun = 0;
  const auto throw_in_all = [&] {
    Workers(3).run(1000, [&](size_t /*index*/) {
      ++begun;
      fail(ErrorCode::InvalidInput, "planted");
    });
  };
  EXPECT_THAT(throw_in_all, fails_with(ErrorCode::InvalidInput, "planted"));
  EXPECT_LE(begun, 3);
}

/// Plain memory, so that ThreadSanitizer sees two threads with one number, or a task that outlives its job.
void expect_exclusive_tasks(size_t count, int threads) {
  std::vector<int> calls(count);
  std::vector<size_t> last(threads, Job::kNoTask);
  std::vector<int> surprises(threads);
  parallel_for(count, threads, [&](size_t index, size_t previous, size_t thread) {
    ++calls.at(index);
    if (std::exchange(last.at(thread), index) != previous) ++surprises[thread];
    if (index % 7 == 0) std::this_thread::yield();
  });
  EXPECT_EQ(std::ranges::count(calls, 1), count);
  EXPECT_EQ(std::reduce(surprises.begin(), surprises.end()), 0);
}

TEST(Region, EveryTaskRunsOnceWhileRunsAndLoadsComeAndGo) {
  for (const int spin : {0, 20}) {
    const ThreadPool pool({.threads = 8, .spin = std::chrono::microseconds(spin)});
    const auto call = [&](uint32_t seed) {
      std::mt19937 random(seed);
      const ScopedPool scope(&pool);
      for (int run = 0; run < 40; ++run) {
        const int threads = 2 + static_cast<int>(random() % 5);
        std::optional<Ticket> ticket;
        if (random() % 4 != 0) ticket.emplace(static_cast<int>(random() % 2), threads);
        for (int step = 0; step < 8; ++step) {
          Ticket::wait([] {});
          expect_exclusive_tasks(random() % 20, 1 + static_cast<int>(random() % threads));
        }
      }
    };
    {
      std::array<std::jthread, 3> callers;
      for (uint32_t i = 0; i < callers.size(); ++i) callers[i] = std::jthread(call, i);
    }
    const ScopedPool scope(&pool);
    EXPECT_EQ(busy_workers(), 0);
  }
}

TEST(Region, TakesMoreThreadsThanThereAreShares) {
  constexpr int kThreads = Shares::kMost + 6;
  const ThreadPool pool({.threads = kThreads, .spin = {}});
  const AdmittedRun run(pool, kThreads);
  for (const size_t count : {70, 71, 500}) expect_exclusive_tasks(count, kThreads);
}

}  // namespace
}  // namespace graphopt
