#include <gmock/gmock.h>

#include "cpu/backend.h"
#include "described.h"
#include "free_size_cases.h"
#include "gpu/common/backend.h"

namespace graphopt::test {
namespace {

using DescribedFreeSizes = DescribedTest;

TEST_F(DescribedFreeSizes, NvrtcIsCalledOnceForAClassAndCudnnCompilesNoAttention) {
  const SessionOptions options{.backend = "cuda", .threads = 1, .precision = Precision::Float16};
  const auto real = open(h100(), options);
  for (const auto make : {free_bert, free_cnn, free_decoder_step, free_sequence_ops}) {
    const FreeSizeModel model = make();
    size_t compilations = 0;
    const auto program = compile(model.graph, options,
                                 gpu::make_backend(std::make_unique<CountingDriver>(*real, compilations),
                                                   cpu::make_backend(options), options));
    for (const int64_t length : {32, 19, 64}) {
      for (const StepReport& step : program->inspect(model.shapes(length)).steps)
        EXPECT_THAT(step.kernel, testing::Not(testing::StartsWith("cudnn:attention")));
    }
    EXPECT_EQ(compilations, 1);
  }
}

}  // namespace
}  // namespace graphopt::test
