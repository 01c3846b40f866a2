#include "target/timings.h"

#include <thread>

#include "support/test_helpers.h"

namespace graphopt::target {
namespace {

using Timings = TestWithFolder;

TEST_F(Timings, StoresThatShareAFolderLoseNothingOfEachOther) {
  constexpr int kStores = 4;
  constexpr int kProblems = 100;
  const auto open = [&] { return TimingStore({.cache_dir = folder()}, {"a processor", 1}); };
  std::vector<std::jthread> writers(kStores);
  for (int first = 0; first < kStores; ++first) {
    writers[first] = std::jthread([&, first] {
      TimingStore store = open();
      for (int problem = first; problem < kProblems; problem += kStores)
        store.add(std::to_string(problem), {{.algorithm = "direct", .layout = "plain", .microseconds = 1}});
    });
  }
  writers.clear();
  const TimingStore later = open();
  for (int problem = 0; problem < kProblems; ++problem)
    EXPECT_EQ(later.of(std::to_string(problem)).size(), 1) << problem;
}

}  // namespace
}  // namespace graphopt::target
