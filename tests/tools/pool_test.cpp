#include <graphopt/graphopt.h>
#include <sched.h>

#include <set>

#include "common/expectations.h"
#include "onnx/text_models.h"
#include "platform/file.h"

namespace graphopt::test {
namespace {

using Tools = TestWithFolder;

TEST_F(Tools, WorkOnThePoolOfTheirOptions) {
  write_file(path("model.onnx"),
             {onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }").SerializeAsString()});
  const auto pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.cores = {::sched_getcpu()}});
  std::multiset<int> cores;
  const SessionOptions options{.dump =
                                   [&](const std::string& /*pass*/, const std::string& /*graph*/) {
                                     cpu_set_t allowed;
                                     ASSERT_EQ(::sched_getaffinity(0, sizeof(allowed), &allowed), 0);
                                     cores.insert(CPU_COUNT(&allowed));
                                   },
                               .pool = pool};
  const auto expect_one_core = [&] {
    EXPECT_THAT(std::exchange(cores, {}), testing::AllOf(testing::Contains(1), testing::Each(1)));
  };
  optimize_model(path("model.onnx"), path("optimized.onnx"), {.session = options});
  expect_one_core();
  compile_model(path("model.onnx"), path("model.graphopt"), {.session = options});
  expect_one_core();
}

}  // namespace
}  // namespace graphopt::test
