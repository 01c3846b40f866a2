#include "host/on_doubles.h"

namespace graphopt::test {

cuda::LibraryNames CudaTest::libraries() {
  // The driver's double is linked in, under the real one's name.
  return {.nvrtc = LIBRARY_DOUBLES, .cublas = LIBRARY_DOUBLES, .cudnn = LIBRARY_DOUBLES};
}

bool CudaTest::is_pretended() { return true; }
void CudaTest::SetUp() { machine() = {}; }
void CudaTest::TearDown() { EXPECT_EQ(misdeeds(), ""); }

std::string misdeeds() {
  std::vector<std::string> found = machine().violations;
  for (const auto& [resource, kind] : machine().live) found.push_back("leaked " + kind);
  if (doubles::context_depth() > 0) found.emplace_back("a context is left pushed");
  return join(found, "\n");
}

}  // namespace graphopt::test
