#include <graphopt/graphopt.h>
#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "common/expectations.h"
#include "common/graphs.h"
#include "common/small_network.h"

// `make test-threads` runs these under ThreadSanitizer.

namespace graphopt::test {
namespace {

constexpr int kCallers = 8;

template <class Body>
void on_all_callers(const Body& body) {
  std::vector<std::jthread> callers(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) callers[caller] = std::jthread(body, caller);
}

/// Inputs of several shapes, and what one thread alone gets for them.
struct Answers {
  explicit Answers(const SessionOptions& options) {
    const Session alone = load_small_network(options);
    for (const Shape& size : {Shape{1, 1, 1}, {1, 4, 4}, {2, 3, 5}, {1, 8, 8}, {3, 4, 2}, {1, 12, 12}}) {
      inputs.push_back(small_input(size[0], size[1], size[2]));
      outputs.push_back(alone.run(inputs.back()));
    }
  }

  /// All callers together do so many runs, in an order of their own. Returns how many differed.
  int wrong_among(int runs, const Session& session) const {
    std::atomic<int> wrong = 0;
    on_all_callers([&](int caller) {
      Random random(caller);
      for (int run = 0; run < runs / kCallers; ++run) {
        const size_t i = random() % inputs.size();
        const auto results = run % 64 == 0 ? session.run_async(inputs[i]).get() : session.run(inputs[i]);
        wrong += have_equal_bits(results, outputs[i]) ? 0 : 1;
      }
    });
    return wrong;
  }

  std::vector<NamedTensors> inputs;
  std::vector<std::vector<Tensor>> outputs;
};

/// What a leak would add to. The sanitizer keeps its own heap, of which this sees nothing.
struct Holdings {
  static int64_t entries_in(const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

  static int64_t mapped_files() {
    std::ifstream maps("/proc/self/maps");
    int64_t count = 0;
    for (std::string line; std::getline(maps, line);) count += line.find(" /") != std::string::npos ? 1 : 0;
    return count;
  }

  /// Not even the smallest block, of 32 bytes, may have stayed for every one of so many rounds.
  void expect_no_more_after(int rounds) const {
    const Holdings now;
    EXPECT_LT(now.heap - heap, 16 * rounds);
    EXPECT_EQ(now.descriptors, descriptors);
    EXPECT_LE(now.mappings, mappings);
  }

  int64_t heap = static_cast<int64_t>(::mallinfo2().uordblks + ::mallinfo2().hblkhd);
  int64_t descriptors = entries_in("/proc/self/fd");
  int64_t mappings = mapped_files();
};

using Stress = TestWithFolder;

TEST_F(Stress, EightCallersGetTheBitsOfOneAndHoldNoMoreMemory) {
  constexpr int kRuns = 100'000;
  // With a seat for each caller, runs overlap however few cores there are.
  const SessionOptions options{
      .threads = 2, .pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = kCallers + 2})};
  const Answers answers(options);
  const Session session = load_small_network(options);
  EXPECT_EQ(answers.wrong_among(kRuns / 10, session), 0);
  const Holdings warm;
  EXPECT_EQ(answers.wrong_among(kRuns, session), 0);
  warm.expect_no_more_after(kRuns);
}

TEST_F(Stress, PlansAreEvictedAndStoredUnderTheirCallers) {
  const SessionOptions options{.threads = 2, .max_cached_plans = 2, .cache_dir = folder()};
  EXPECT_EQ(Answers({.threads = 2}).wrong_among(2000, load_small_network(options)), 0);
}

TEST_F(Stress, SessionsOfAllPrioritiesComeAndGoAtOnce) {
  const Answers answers({.threads = 2});
  std::atomic<int> wrong = 0;
  on_all_callers([&](int caller) {
    for (size_t round = 0; round < 24; ++round) {
      set_log_callback(round % 2 == 0 ? [](LogLevel, std::string_view) {} : LogCallback());
      const Session session =
          load_small_network({.threads = 2, .cache_dir = folder(), .priority = caller % 3});
      const size_t i = round % answers.inputs.size();
      wrong += have_equal_bits(session.run(answers.inputs[i]), answers.outputs[i]) ? 0 : 1;
    }
  });
  EXPECT_EQ(wrong, 0);
}

TEST_F(Stress, AThousandLoadsLeaveNothingBehind) {
  constexpr int kLoads = 1000;
  const auto cycle = [&](int count) {
    for (int round = 0; round < count; ++round) {
      SessionOptions options{.threads = 2, .cache_dir = round % 2 == 0 ? folder() : ""};
      if (round % 4 < 2) options.pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 2});
      load_small_network(options).run_async(small_input(1, 4, 4)).get();
    }
  };
  cycle(kLoads / 10);
  const Holdings warm;
  cycle(kLoads);
  warm.expect_no_more_after(kLoads);
}

}  // namespace
}  // namespace graphopt::test
