#include "target/timings.h"

#include <functional>
#include <thread>

#include "common/expectations.h"
#include "platform/file.h"
#include "target/timing_file.h"

namespace graphopt::target {
namespace {

using Timings = TestWithFolder;

TEST_F(Timings, AreReadInAnyOrderAndRefusedInAnotherForm) {
  const TimingScope scope{"a \"processor\"", 1};
  const std::string file = timing_file_in(folder(), scope);
  write_timing_file(file, scope, {});
  const std::string empty = read_file(file);
  const std::string header = empty.substr(1, empty.find(",\"problems\"") - 1);
  const auto read = [&](const std::string& problems) {
    write_file(file, {R"({"problems": )", problems, R"(, "later": [{"threads": 2}], )", header, "}"});
    return read_timing_file(file, scope);
  };
  const std::string fields = R"("layout": "l", "algorithm": "a", "block_scale": 2, "microseconds": 0.5)";
  const Timing timing =
      read(R"({"p": [{"error": 1e-6, "later": {"error": -1}, )" + fields + "}]}").at("p").at(0);
  EXPECT_THAT(timing, testing::FieldsAre("a", "l", 2, 0.5, 1e-6));

  for (const auto& [problems, cause] : std::map<std::string, std::string>{
           {"[]", "not lists of timings"},
           {R"({"p": [1]})", "not lists of timings"},
           {"{", "syntax error"},
           {R"({"p": [{)" + fields + "}]}", "lacks a value for \"error\""},
           {R"({"p": [{"error": -1, )" + fields + "}]}", "out of range"},
           {std::string(100'000, '[') + std::string(100'000, ']'), "not lists of timings"},
           {R"({"p": [{"later": )" + std::string(2'000'000, '['), "syntax error"}})
    EXPECT_THAT(std::bind_front(read, problems), fails_with(ErrorCode::FileError, cause));
}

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
