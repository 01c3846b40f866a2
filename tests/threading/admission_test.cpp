#include <latch>
#include <thread>

#include "base/fail.h"
#include "common/expectations.h"
#include "threading/pool.h"
#include "threading/ticket.h"

namespace graphopt {
namespace {

void wait_for_admission() {
  Ticket::wait([] {});
}

TEST(Admission, GoByPriorityAndThenByArrival) {
  Admission admission(2, false);
  Admission::Request first{0, 2};
  Admission::Request second{0, 2};
  Admission::Request third{0, 2};
  Admission::Request narrow{1, 1};
  Admission::Request wide{1, 2};
  const auto due = [&] {
    return text("{:d}{:d}{:d}", first.is_eligible.load(), second.is_eligible.load(),
                third.is_eligible.load());
  };

  admission.join(first);
  EXPECT_EQ(admission.acquire_workers(3), 1);
  admission.release_workers(1);
  admission.join(second);
  admission.join(third);
  EXPECT_EQ(due(), "110");
  EXPECT_EQ(admission.acquire_workers(1), 0);

  admission.join(narrow);
  EXPECT_EQ(due(), "100");
  admission.leave(narrow);
  admission.join(wide);
  EXPECT_EQ(due(), "000");
  EXPECT_EQ(admission.acquire_workers(1), 1) << "the budget is kept for the urgent run's worker";
  admission.release_workers(1);

  admission.leave(wide);
  admission.leave(first);
  EXPECT_TRUE(second.is_eligible && third.is_eligible);
}

TEST(Admission, NoMoreThreadsComputeThanThePoolHas) {
  const ThreadPool pool({.threads = 3});
  std::atomic<int> busy = 0;
  std::atomic<int> too_many = 0;
  std::atomic<int> done = 0;
  const auto task = [&](size_t /*index*/) {
    if (++busy > 3) ++too_many;
    std::this_thread::sleep_for(std::chrono::microseconds(30));
    --busy;
    ++done;
  };
  const auto call = [&](int priority) {
    const ScopedPool scope(&pool);
    for (int run = 0; run < 30; ++run) {
      const Ticket ticket(priority, 3);
      for (int step = 0; step < 4; ++step) {
        wait_for_admission();
        Workers(3).run(3, task);
      }
    }
  };
  {
    std::array<std::jthread, 6> callers;
    for (size_t i = 0; i < callers.size(); ++i) callers[i] = std::jthread(call, i / 4);
  }
  EXPECT_EQ(too_many, 0);
  EXPECT_EQ(done, 6 * 30 * 4 * 3);
}

// It would hang if the first run never yielded: that one ends only after the second has run.
TEST(Admission, ARunGivesWayBetweenStepsToAHigherOneAndInTimeToAnEqual) {
  for (const int priority : {1, 0}) {
    const ThreadPool pool({.threads = 1});
    const ScopedPool scope(&pool);
    const Ticket ticket(0, 1);
    wait_for_admission();
    std::atomic<bool> has_run = false;
    const std::jthread other([&] {
      const ScopedPool same(&pool);
      const Ticket second(priority, 1);
      wait_for_admission();
      has_run = true;
    });
    while (!has_run) wait_for_admission();
    EXPECT_EQ(Pool::current().admission().busy_workers(), 0);
  }
}

TEST(Admission, AWaitCanBeCancelled) {
  const ThreadPool pool({.threads = 1});
  const ScopedPool scope(&pool);
  const Ticket ticket(0, 1);
  wait_for_admission();
  std::jthread([&] {
    const ScopedPool same(&pool);
    const Ticket second(0, 1);
    const auto give_up = [] { fail(ErrorCode::Cancelled, "enough"); };
    EXPECT_THAT([&] { Ticket::wait(give_up); }, fails_with(ErrorCode::Cancelled, "enough"));
  }).join();
  EXPECT_EQ(Pool::current().admission().callers(), 1);
}

TEST(ThreadPool, PinsItsThreadsAndItsCallersOnlyIfAsked) {
  const Cores usual = Cores::of(::pthread_self());
  const std::vector one{::sched_getcpu()};
  for (const std::vector<int>& cores : {one, std::vector<int>()}) {
    const ThreadPool pool({.threads = 2, .cores = cores, .spin = {}});
    const ScopedPool scope(&pool);
    std::latch together(2);
    std::array<Cores, 2> seen;
    Workers(2).run(2, [&](size_t index) {
      together.arrive_and_wait();
      seen[index] = Cores::of(::pthread_self());
    });
    for (const Cores& each : seen) EXPECT_TRUE(each == (cores.empty() ? usual : Cores::listed(one)));
  }
  EXPECT_TRUE(Cores::of(::pthread_self()) == usual);
}

TEST(ThreadPool, RefusesWhatItCannotDo) {
  const auto making = [](const ThreadPoolOptions& options) {
    return [=] { const ThreadPool pool(options); };
  };
  EXPECT_THAT(making({.cores = {100'000}}),
              fails_with(ErrorCode::InvalidArgument, "may not use the core 100000"));
  EXPECT_THAT(making({.threads = 1, .cores = {-1}}), fails_with(ErrorCode::InvalidArgument, "the core -1"));
  EXPECT_THAT(making({.threads = -1}), fails_with(ErrorCode::InvalidArgument, "threads are -1"));
  EXPECT_THAT(making({.spin = std::chrono::hours(1)}), fails_with(ErrorCode::InvalidArgument, "spin"));
}

}  // namespace
}  // namespace graphopt
