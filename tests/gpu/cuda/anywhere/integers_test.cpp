#include <algorithm>

#include "anywhere/cuda_test.h"
#include "common/quantized.h"

namespace graphopt::test {
namespace {

using Integers = CudaTest;

TEST_F(Integers, ConvolutionsRunOnTheIntegerEngines) {
  const Example example(kQuantizedModel);
  const auto program = compile(example.graph);
  EXPECT_EQ(example.difference_of(*program, 0), "");
  const auto is_on_an_engine = [](const StepReport& step) {
    return step.is_integer && step.kernel.starts_with("cudnn");
  };
  EXPECT_EQ(std::ranges::count_if(program->inspect().steps, is_on_an_engine), 3) << program->inspect().graph;
}

}  // namespace
}  // namespace graphopt::test
