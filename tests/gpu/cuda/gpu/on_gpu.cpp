#include "anywhere/cuda_test.h"
#include "common/devices.h"

namespace graphopt::test {

cuda::LibraryNames CudaTest::libraries() { return {}; }
bool CudaTest::is_pretended() { return false; }

void CudaTest::SetUp() {
  if (const auto reason = why_unavailable("cuda")) {
    ASSERT_FALSE(is_required("cuda")) << *reason;
    GTEST_SKIP() << *reason;
  }
  // Making the context takes longer than most tests, so it is kept from one to the next.
  static const auto kKeptOpen = open();
}

void CudaTest::TearDown() {}

}  // namespace graphopt::test
