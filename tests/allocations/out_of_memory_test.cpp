#include <graphopt/error.h>

#include "allocations/operator_new.h"
#include "common/small_network.h"
#include "support/fail.h"
#include "support/test_helpers.h"
#include "target/timings.h"

// One allocation after another is made to fail.

namespace graphopt::test {
namespace {

/// Up to so many of the numbers to `count`, spread evenly.
std::vector<size_t> sample_of(size_t count) {
  constexpr size_t kMost = 400;
  std::vector<size_t> numbers;
  for (size_t number = 1; number <= count; number += count / kMost + 1) numbers.push_back(number);
  return numbers;
}

class OutOfMemory : public TestWithFolder {
 protected:
  /// The work may also do without, as a cache or a sort can.
  void expect_success_or_out_of_memory(FunctionRef<void()> body, size_t failing) {
    try {
      allocations_in(body, failing);
    } catch (const Error& error) {
      ++failures_;
      EXPECT_EQ(error.code(), ErrorCode::OutOfMemory) << "at " << failing << ": " << error.what();
    }
  }

  void TearDown() override { EXPECT_GT(failures_, 0); }

  int failures_ = 0;
  SessionOptions options_{.threads = 2};
  NamedTensors input_ = small_input();
  std::vector<Tensor> expected_ = load_small_network(options_).run(input_);
};

TEST_F(OutOfMemory, InALoadFailsThatLoadAlone) {
  for (const std::string& cache : {std::string(), folder()}) {
    options_.cache_dir = cache;
    const auto load = [&] { load_small_network(options_); };
    load();
    for (const size_t failing : sample_of(allocations_in(load)))
      expect_success_or_out_of_memory(load, failing);
    EXPECT_TRUE(have_equal_bits(load_small_network(options_).run(input_), expected_));
  }
}

TEST_F(OutOfMemory, InReadingOrWritingTimingsLosesNone) {
  const auto open = [&] { return target::TimingStore({.cache_dir = folder()}, {"a processor", 1}); };
  const std::vector<target::Timing> timings{{"direct", "nChw8c"}, {"lowering", "channels last"}};
  open().add("the first problem", timings);
  const auto add = [&] { guarded([&] { open().add("the second problem", timings); }); };
  add();
  for (const size_t failing : sample_of(allocations_in(add))) expect_success_or_out_of_memory(add, failing);
  EXPECT_EQ(open().of("the first problem").size(), 2);
}

TEST_F(OutOfMemory, InAFirstRunLeavesTheSessionRight) {
  Session session = load_small_network(options_);
  const auto run = [&] { EXPECT_TRUE(have_equal_bits(session.run(input_), expected_)); };
  for (const size_t failing : sample_of(allocations_in(run))) {
    session = load_small_network(options_);
    expect_success_or_out_of_memory(run, failing);
    run();
  }
}

TEST_F(OutOfMemory, InAnAsynchronousRunLeavesTheQueueWorking) {
  const Session session = load_small_network(options_);
  session.run(input_);
  NamedTensors input;
  const auto run = [&] {
    EXPECT_TRUE(have_equal_bits(session.run_async(std::move(input)).get(), expected_));
  };
  for (size_t failing = 1; failing < 32; ++failing) {
    input = input_;
    expect_success_or_out_of_memory(run, failing);
  }
  EXPECT_TRUE(have_equal_bits(session.run_async(input_).get(), expected_));
}

}  // namespace
}  // namespace graphopt::test
