#include <graphopt/extension.h>
#include <graphopt/graphopt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <semaphore>
#include <thread>

#include "common/devices.h"
#include "common/expectations.h"
#include "common/small_network.h"
#include "host/child.h"
#include "onnx/text_models.h"

namespace graphopt::test {
namespace {

size_t thread_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

TEST(Fork, AnIdleSessionGoesOnInTheChildWithNewThreads) {
  const auto own_pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 3});
  for (const std::shared_ptr<ThreadPool>& pool : {std::shared_ptr<ThreadPool>(), own_pool}) {
    std::optional session = load_small_network({.threads = 3, .pool = pool});
    const NamedTensors input = small_input(2, 32, 32);
    const std::vector<Tensor> expected = session->run_async(input).get();
    const auto check = [&] {
      EXPECT_TRUE(have_equal_bits(session->run(input), expected));
      EXPECT_GT(thread_count(), 1);
      EXPECT_TRUE(have_equal_bits(session->run_async(input).get(), expected));
      EXPECT_TRUE(have_equal_bits(load_small_network({.threads = 3}).run(input), expected));
    };
    expect_in_child([&] {
      check();
      expect_in_child(check);
      session.reset();
    });
    check();
  }
}

TEST(Fork, WhileTheCacheIsWrittenLeavesAChildThatGoesOn) {
  const std::vector<Tensor> expected = load_small_network().run(small_input(8, 48, 48));
  for (int round = 0; round < 8; ++round) {
    const TemporaryFolder cache;
    std::optional session = load_small_network({.cache_dir = cache.path()});
    session->run(small_input());
    expect_in_child([&] {
      EXPECT_TRUE(have_equal_bits(session->run(small_input(8, 48, 48)), expected));
      session.reset();
    });
    session.reset();
    const Session later = load_small_network({.cache_dir = cache.path()});
    EXPECT_EQ(later.inspect().cache, "hit");
    EXPECT_TRUE(have_equal_bits(later.run(small_input(8, 48, 48)), expected));
  }
}

TEST(Fork, APoolEndsInAChildThatNeverUsedIt) {
  std::optional<ThreadPool> pool(std::in_place, ThreadPoolOptions{.threads = 4});
  expect_in_child([&] { pool.reset(); });
}

TEST(Fork, DuringARunLeavesAChildThatRefusesAndAParentThatGoesOn) {
  static std::counting_semaphore entered(0);
  static std::counting_semaphore released(0);
  register_op("test.fork", "Wait", [](const auto& /*attributes*/) {
    return CustomOp{.run = [](const std::vector<Tensor>& inputs) {
      entered.release();
      released.acquire();
      return inputs;
    }};
  });
  std::optional session = load(onnx_model("(float[1] x) => (float[1] y) { y = test.fork.Wait(x) }"));
  const NamedTensors input{{"x", Tensor::copy_of(std::vector{5.F}, {1})}};
  std::array runs{session->run_async(input), session->run_async(input)};
  entered.acquire();

  expect_in_child([&] {
    const auto refusal = fails_with(ErrorCode::Unsupported, "forked while a thread was at work");
    EXPECT_THAT([&] { session->run(input); }, refusal);
    EXPECT_THAT([&] { session->run_async(input); }, refusal);
    EXPECT_THAT([] { load_small_network(); }, refusal);
    for (auto& run : runs) EXPECT_THROW(run.get(), Error);
    session.reset();
  });
  released.release(2);
  for (auto& run : runs) EXPECT_EQ(run.get()[0].data<float>()[0], 5);
}

TEST(Fork, WhileASessionEndsLeavesAChildThatRefuses) {
  static std::counting_semaphore entered(0);
  static std::counting_semaphore released(0);
  static std::atomic<bool> is_loaded = false;
  register_op("test.fork", "Linger", [](const auto& /*attributes*/) {
    const std::shared_ptr<void> lingerer(nullptr, [](void* /*nothing*/) {
      if (!is_loaded.exchange(false)) return;
      entered.release();
      released.acquire();
    });
    return CustomOp{.run = [lingerer](const std::vector<Tensor>& inputs) { return inputs; }};
  });
  std::optional session = load(onnx_model("(float[1] x) => (float[1] y) { y = test.fork.Linger(x) }"));
  is_loaded = true;
  const std::jthread ender([&] { session.reset(); });
  entered.acquire();
  expect_in_child([] {
    EXPECT_THAT([] { load_small_network(); },
                fails_with(ErrorCode::Unsupported, "forked while a thread was at work"));
  });
  released.release();
}

TEST(Fork, AtAnyMomentGivesTheRightAnswerOrAnError) {
  const Session session = load_small_network({.threads = 2, .max_cached_plans = 1});
  const std::vector<Tensor> expected = session.run(small_input());
  const std::jthread other([&](const std::stop_token& stop) {
    for (int64_t round = 0; !stop.stop_requested(); ++round) {
      session.run_async(small_input(1, 4 + round % 3, 8)).get();
      std::this_thread::sleep_for(std::chrono::milliseconds(round % 8));
    }
  });
  constexpr int kRefused = 3;
  std::map<int, int> outcomes;
  for (int round = 0; round < 100 || (outcomes.size() < 2 && round < 5000); ++round) {
    ++outcomes[status_of(start_child([&] {
      try {
        EXPECT_TRUE(have_equal_bits(session.run_async(small_input()).get(), expected));
      } catch (const Error& error) {
        ::_exit(error.code() == ErrorCode::Unsupported ? kRefused : 1);
      }
    }))];
  }
  EXPECT_THAT(outcomes, testing::ElementsAre(testing::Key(0), testing::Key(W_EXITCODE(kRefused, 0))));
}

TEST(Fork, LeavesAGpuBehind) {
  // In a child, so that the driver's threads and signal handlers stay out of the other tests.
  expect_in_child([] {
    if (why_unavailable("opencl")) {
      EXPECT_FALSE(is_required("opencl"));
      return;
    }
    std::optional session = load_small_network({.backend = "opencl"});
    expect_in_child([&] {
      const auto refusal = fails_with(ErrorCode::BackendUnavailable, "does not survive fork()");
      EXPECT_THAT([&] { session->run(small_input()); }, refusal);
      EXPECT_THAT([] { load_small_network({.backend = "opencl"}); }, refusal);
      session.reset();
      EXPECT_EQ(load_small_network().run(small_input()).size(), 2);
    });
  });
}

}  // namespace
}  // namespace graphopt::test
