#include "common/numbers.h"

#include "anywhere/cuda_test.h"

namespace graphopt::test {
namespace {

using Libraries = CudaTest;

TEST_F(Libraries, KeepNanThroughAFusedRelu) {
  const ir::Graph graph = parse_graph(R"(
      input %x: float32[1,8,6,6]
      %y = Conv(%x, float32[8,8,3,3]{...}, float32[8]{...}) -> Relu(_)  output %y)");
  EXPECT_EQ(local_disagreement(*compile(graph), graph, inputs_with(graph, NAN)), "");
}

}  // namespace
}  // namespace graphopt::test
