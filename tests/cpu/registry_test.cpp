#include "cpu/select/registry.h"

#include <gmock/gmock.h>

#include "common/graphs.h"
#include "cpu/backend.h"
#include "ops/registry.h"

namespace graphopt::test {
namespace {

TEST(KernelRegistry, NamesOnlyOpsThatExist) {
  for (const auto& [op, kernels] : cpu::kernels_by_op())
    EXPECT_TRUE(ops::Registry::instance().contains(op)) << op;
}

TEST(KernelRegistry, LooksUpAFusedNodeByItsLastMainOp) {
  const auto name_in = [](const std::string& call) {
    return std::string(cpu::dispatch_op(*parse_graph("input %x: float32[4,4] %y = " + call).first()).name());
  };
  EXPECT_EQ(name_in("Relu(%x)"), "Relu");
  EXPECT_EQ(name_in("MatMul(%x, %x) -> Relu(_)"), "MatMul");
  EXPECT_EQ(name_in("Mul(%x, %x) -> Softmax(_)"), "Softmax");
}

TEST(KernelRegistry, ARecordedSelectionIsNotMadeAgain) {
  ir::Graph graph = parse_graph("input %x: float32[8,8] %y = MatMul(%x, float32[8,8]{...})");
  ir::Node& node = *graph.first();
  const auto forcing = [](const char* algorithm) {
    return cpu::make_backend({.threads = 1, .forced_algorithm = algorithm});
  };
  const auto backend = forcing("lowering");
  EXPECT_EQ(backend->lower(node)->info().algorithm, "lowering");

  node.selection = forcing("direct")->offer(node, ir::Layout::Plain)->selection;
  EXPECT_EQ(backend->lower(node)->info().algorithm, "direct");
}

}  // namespace
}  // namespace graphopt::test
