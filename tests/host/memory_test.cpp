#include <unistd.h>

#include <fstream>

#include "common/expectations.h"
#include "onnx/text_models.h"
#include "platform/memory.h"

namespace graphopt::test {
namespace {

struct ProcessMemory {
  size_t reserved = 0;
  size_t resident = 0;
};

ProcessMemory process_memory() {
  ProcessMemory pages;
  std::ifstream("/proc/self/statm") >> pages.reserved >> pages.resident;
  return {pages.reserved * ::getpagesize(), pages.resident * ::getpagesize()};
}

class Memory : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "the sanitizer has an allocator of its own";
#endif
  }
};

TEST_F(Memory, GoesBackAfterAHugeInput) {
  const Session session = load(onnx_model(R"((float[1,N] x) => (y) {
      twice = Concat<axis=1>(x, x)
      times = Constant<value_ints=[4,1]>()
      rows = Tile(twice, times)
      last = Constant<value_ints=[3]>()
      y = Gather(rows, last) })"),
                               {.threads = 1, .passes = PassSet::none()});
  const auto run = [&](int64_t size) { session.run({{"x", Tensor(ElementType::Float32, {1, size})}}); };
  run(1000);
  const size_t before = process_memory().resident;
  for (int repeat = 0; repeat < 2; ++repeat) run(2'000'000);
  ASSERT_GT(process_memory().resident, before + 30 * kHugePage);
  run(1000);
  EXPECT_LT(process_memory().resident, before + 3 * kHugePage);
}

TEST_F(Memory, ASessionReservesLittleMoreThanItsWeights) {
  onnx::ModelProto model = onnx_model("(int64[1] i) => (y) { y = Gather(table, i) }");
  add_initializer(model, "table", Tensor(ElementType::Float32, {1 << 16}));
  std::vector<Session> sessions{load(model, {.threads = 1})};
  const size_t before = process_memory().reserved;
  while (sessions.size() <= 20) sessions.push_back(load(model, {.threads = 1}));
  EXPECT_LT(process_memory().reserved, before + 10 * kHugePage);
}

}  // namespace
}  // namespace graphopt::test
