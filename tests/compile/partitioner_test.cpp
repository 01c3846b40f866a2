#include "compile/partitioner.h"

#include <gmock/gmock.h>

#include "base/format.h"
#include "common/graphs.h"

namespace graphopt::compiler {
namespace {

std::vector<std::string> ops_by_partition(const std::string& source) {
  const ir::Graph graph = test::parse_graph("input %x: float32[9,4]  input %i: int64[]" + source);
  std::vector<std::string> lists;
  for (const Partition& partition : partition_graph(graph))
    lists.push_back(
        join(partition.nodes, " ", [](const ir::Node* node) { return std::string(node->op().name()); }));
  return lists;
}

TEST(Partitioner, IndexArithmeticGoesWithItsReaders) {
  EXPECT_THAT(ops_by_partition(R"(
      %r = Relu(%x)  %start = Unsqueeze(%i, int64[1]{0})  %end = Add(%start, int64[1]{1})
      %y = Slice(%r, %start, %end)  output %y)"),
              testing::ElementsAre("Relu", "Unsqueeze Add Slice"));
}

TEST(Partitioner, ArithmeticThatIsNotFollowedOrIsReadEarlierStays) {
  EXPECT_THAT(ops_by_partition(R"(
      %list = Unsqueeze(%i, int64[1]{0})  %start = BitwiseAnd(%list, int64[1]{3})  %end = Add(%start, int64[1]{1})
      %y = Slice(%x, %start, %end)  output %y)"),
              testing::ElementsAre("Unsqueeze BitwiseAnd", "Add Slice"));
  EXPECT_THAT(ops_by_partition(R"(
      %start = Unsqueeze(%i, int64[1]{0})  %row = Gather(%x, %start)
      %y = Slice(%x, %start, int64[1]{9})  output %y  output %row)"),
              testing::ElementsAre("Unsqueeze Gather", "Slice"));
}

}  // namespace
}  // namespace graphopt::compiler
