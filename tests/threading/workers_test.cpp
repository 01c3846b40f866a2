#include "threading/workers.h"

#include <atomic>
#include <cfenv>
#include <latch>
#include <thread>

#include "base/fail.h"
#include "common/expectations.h"

namespace graphopt {
namespace {

using testing::Each;
using testing::ElementsAre;

TEST(Workers, RunsEveryTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    for (const size_t count : {0, 1, 4, 1000}) {
      std::vector<int> calls(count);
      Workers(threads).run(count, [&](size_t index) { ++calls[index]; });
      EXPECT_THAT(calls, Each(1));
    }
  }
}

TEST(Workers, OneThreadIsTheCallers) {
  std::vector<std::thread::id> threads(8);
  Workers(1).run(threads.size(), [&](size_t index) { threads[index] = std::this_thread::get_id(); });
  EXPECT_THAT(threads, Each(std::this_thread::get_id()));
}

TEST(Workers, SplitsByThreadCountAndGrain) {
  const auto part_sizes = [](int threads, size_t count, size_t grain) {
    std::vector<size_t> sizes(count);
    Workers(threads).split(count, grain, [&](size_t begin, size_t end) { sizes.at(begin) = end - begin; });
    std::erase(sizes, 0);
    return sizes;
  };
  EXPECT_THAT(part_sizes(3, 10, 1), ElementsAre(3, 3, 4));
  EXPECT_THAT(part_sizes(3, 10, 4), ElementsAre(5, 5));
  EXPECT_THAT(part_sizes(3, 10, 64), ElementsAre(10));
  EXPECT_THAT(part_sizes(3, 2, 0), ElementsAre(1, 1));
  EXPECT_THAT(part_sizes(3, 0, 1), ElementsAre());
}

// In the next three tests the tasks wait for each other, so that each has a thread of its own.

TEST(Workers, TasksTakeTheCallersFloatMode) {
  for (const int rounding : {FE_UPWARD, FE_TONEAREST}) {
    std::latch together(3);
    std::vector<float> sums(3);
    std::fesetround(rounding);
    Workers(3).run(3, [&](size_t index) {
      together.arrive_and_wait();
      const volatile float tiny = 1e-20F;
      sums[index] = 1 + tiny;
    });
    EXPECT_THAT(sums, Each(rounding == FE_UPWARD ? 1 + 0x1p-23F : 1));
  }
}

TEST(Workers, ANestedRunStaysOnItsThread) {
  const Workers workers(2);
  std::latch together(2);
  std::atomic<int> stayed = 0;
  workers.run(2, [&](size_t /*index*/) {
    together.arrive_and_wait();
    const auto outer = std::this_thread::get_id();
    workers.run(10, [&](size_t /*index*/) {
      if (Workers::in_task() && std::this_thread::get_id() == outer) ++stayed;
    });
  });
  EXPECT_EQ(stayed, 20);
  EXPECT_FALSE(Workers::in_task());
}

TEST(Workers, APoolThreadsExceptionReachesTheCaller) {
  const auto caller = std::this_thread::get_id();
  const auto run = [&] {
    std::latch together(2);
    Workers(2).run(2, [&](size_t /*index*/) {
      together.arrive_and_wait();
      if (std::this_thread::get_id() != caller) fail(ErrorCode::InvalidInput, "planted");
    });
  };
  EXPECT_THAT(run, fails_with(ErrorCode::InvalidInput, "planted"));
  EXPECT_THAT(run, fails_with(ErrorCode::InvalidInput, "planted")) << "the pool did not recover";
}

TEST(Workers, ServesManyCallersAtOnce) {
  std::vector<std::vector<int>> calls(4, std::vector<int>(16));
  {
    std::vector<std::jthread> callers;
    callers.reserve(calls.size());
    for (std::vector<int>& own : calls) {
      callers.emplace_back([&own] {
        for (int round = 0; round < 200; ++round) {
          Workers(3).run(own.size(), [&](size_t index) { ++own[index]; });
        }
      });
    }
  }
  EXPECT_THAT(calls, Each(Each(200)));
}

}  // namespace
}  // namespace graphopt
