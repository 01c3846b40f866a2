#include "anywhere/cuda_test.h"
#include "free_size_cases.h"

namespace graphopt::test {
namespace {

using CudaFreeSizes = CudaTest;

TEST_F(CudaFreeSizes, TheKernelsAroundLibrariesServeAClassOfLengths) {
  const auto real = open();
  for (const auto make : {free_bert, free_cnn}) {
    const FreeSizeModel model = make();
    size_t compilations = 0;
    const auto program = compile(model.graph, {}, std::make_unique<CountingDriver>(*real, compilations));
    for (const int64_t length : {11, 16, 13})
      EXPECT_EQ(disagreement(*program, model.graph, model.inputs(length), 1e-4), "") << length;
    EXPECT_EQ(compilations, 1);
  }
}

}  // namespace
}  // namespace graphopt::test
