#include <gmock/gmock.h>

#include "backend_test.h"
#include "common/quantized.h"

namespace graphopt::test {
namespace {

class QuantizedModels : public BackendTest {};

TEST_P(QuantizedModels, GiveTheSameBytesAndWarnWhereTheyRunInFloat) {
  const ir::Graph graph = parse_graph(kQuantizedModel);
  const auto program = compile(graph, options());
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(disagreement(*program, graph, inputs, 0), "");
  if (is_gpu()) {
    EXPECT_THAT(program->warnings(), testing::ElementsAre(testing::HasSubstr("in float")));
    EXPECT_FALSE(program->inspect().in_float.empty());
  } else {
    EXPECT_TRUE(program->warnings().empty());
    EXPECT_TRUE(program->inspect().in_float.empty());
  }
}

GRAPHOPT_TEST_ON_ALL_BACKENDS(QuantizedModels);

}  // namespace
}  // namespace graphopt::test
