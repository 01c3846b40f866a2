#include <graphopt/error.h>
#include <graphopt/explain.h>

#include "allocations/operator_new.h"
#include "common/expectations.h"
#include "common/small_network.h"
#include "platform/file.h"
#include "target/timings.h"
#include "tools/scripted_harness.h"
#include "tools/select/checkpoint.h"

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
  void expect_success_or_out_of_memory(absl::FunctionRef<void()> body, size_t failing) {
    try {
      allocations_in(body, failing);
    } catch (const Error& error) {
      ++failures_;
      EXPECT_EQ(error.code(), ErrorCode::OutOfMemory) << "at " << failing << ": " << error.what();
    }
  }

  void fail_in_turn(absl::FunctionRef<void()> body) {
    body();
    for (const size_t failing : sample_of(allocations_in(body)))
      expect_success_or_out_of_memory(body, failing);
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
    fail_in_turn([&] { load_small_network(options_); });
    EXPECT_TRUE(have_equal_bits(load_small_network(options_).run(input_), expected_));
  }
}

TEST_F(OutOfMemory, InReadingOrWritingTimingsLosesNone) {
  const auto open = [&] { return target::TimingStore({.cache_dir = folder()}, {"a processor", 1}); };
  const std::vector<target::Timing> timings{{"direct", "nChw8c"}, {"lowering", "channels last"}};
  open().add("the first problem", timings);
  fail_in_turn([&] { guarded([&] { open().add("the second problem", timings); }); });
  EXPECT_EQ(open().of("the first problem").size(), 2);
}

// But for those in JSON, as freeing a tree of nlohmann's allocates.
TEST_F(OutOfMemory, InAReportFailsThatReportAlone) {
  write_file(path("model.onnx"), {small_network()});
  const History history = trace_passes(path("model.onnx"), options_);
  const Session session = load_small_network(options_);
  const Inspection inspection = session.inspect();
  const Profile profile = session.profile(input_);
  ScriptedHarness harness({{{"A"}, 0.5}});
  tools::Checkpoint checkpoint;
  const Selection selection = tools::search_passes(harness, checkpoint, {"A", "B"}, {}).selection;

  const auto check = [&](absl::FunctionRef<std::string()> write) {
    const std::string whole = write();
    fail_in_turn([&] { EXPECT_TRUE(write() == whole); });
  };
  check([&] { return to_csv(selection); });
  check([&] { return to_svg(selection); });
  check([&] { return to_dot(history.imported); });
  check([&] { return to_html(history, inspection, profile, &selection); });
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
