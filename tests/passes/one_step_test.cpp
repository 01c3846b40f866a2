#include <gtest/gtest.h>

#include <algorithm>

#include "base/format.h"
#include "common/graphs.h"
#include "cpu/backend.h"
#include "ir/print.h"
#include "passes/manager.h"

// Patterns that must end as one call of a fast kernel on the CPU.

namespace graphopt::test {
namespace {

/// In bfloat16, the one GEMM for several readers is followed by a Split.
bool is_edge(std::string_view op, Precision precision) {
  return op == "Reorder" || (precision == Precision::BFloat16 && (op == "Cast" || op == "Split"));
}

/// Views, and changes of layout or precision at the edges, do not count.
void expect_one_step(const std::string& source, const SessionOptions& options) {
  SCOPED_TRACE(source);
  const ir::Graph graph = parse_graph(source + " output %y");
  const auto program = compile(graph, options);
  std::vector<StepReport> steps = program->inspect().steps;
  std::erase_if(steps, [&](const StepReport& step) {
    return step.kernel == "view" || is_edge(step.op, options.precision);
  });
  ASSERT_EQ(steps.size(), 1) << program->inspect().graph;
  EXPECT_FALSE(steps[0].is_reference) << steps[0].kernel;
  const double tolerance = options.precision == Precision::BFloat16 ? kBFloat16Tolerance : kLayerTolerance;
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(disagreement(*program, graph, inputs, tolerance), "");
}

/// The graph in bfloat16 is checked on any processor, and its kernels where they can run.
void expect_one_step(const std::string& source) {
  expect_one_step(source, {});
  const SessionOptions narrow{.precision = Precision::BFloat16};
  if (cpu::has_bfloat16()) expect_one_step(source, narrow);

  ir::Graph graph = parse_graph(source + " output %y");
  const auto backend = cpu::make_backend({.threads = 1});
  passes::PassManager(graph, narrow, *backend).optimize();
  const auto works = [](const ir::Node& node) {
    return !is_edge(node.op().name(), Precision::BFloat16) && !node.op().traits().view;
  };
  EXPECT_EQ(std::ranges::count_if(graph.nodes(), works), 1) << ir::print(graph);
}

TEST(OneStep, ConvolutionWithWhatFollows) {
  // Conv3dLowering would take a square window in the plane.
  for (const auto& [size, kernel, pads, one] :
       {std::array{"9,9", "3,3", "1,1", "1,1"}, std::array{"4,5,5", "3,3,1", "1,1,0", "1,1,1"}}) {
    const std::string head = text(
        "input %x: float32[1,16,{0}]  input %z: float32[1,16,{0}]  "
        "%c = Conv(%x, float32[16,16,{1}]{{...}}, float32[16]{{...}}) {{pads=[{2},{2}]}}  ",
        size, kernel, pads);
    for (const char* tail : {"%y = Relu(%c)", "%y = Sigmoid(%c)", "%s = Sigmoid(%c)  %y = Mul(%c, %s)",
                             "%y = Clip(%c, float32[]{0}, float32[]{6})", "%y = Elu(%c)",
                             "%y = LeakyRelu(%c)", "%y = PRelu(%c, float32[1]{0.3})", "%y = HardSwish(%c)",
                             "%y = Add(%c, %z)", "%s = Add(%z, %c)  %y = Relu(%s)"})
      expect_one_step(head + tail);
    expect_one_step(head + text("%y = PRelu(%c, float32[16,{}]{{...}})", one));
  }
}

TEST(OneStep, LinearLayers) {
  const std::string x = "input %x: float32[2,7,24]  ";
  const auto linear = [](std::string_view name, int width) {
    return text("%p{0} = MatMul(%x, float32[24,{1}]{{...}})  %{0} = Add(%p{0}, float32[{1}]{{...}})  ", name,
                width);
  };
  expect_one_step(x + linear("a", 30) + "%y = Relu(%a)");
  expect_one_step(x + linear("a", 30) + "%y = Gelu(%a)");
  expect_one_step(x + linear("a", 32) + linear("b", 5) + linear("y", 67) + "output %a  output %b");
}

TEST(OneStep, RowOpsAndDataMovement) {
  const std::string inputs = "input %x: float32[2,6,20]  input %z: float32[2,1,20]  ";
  expect_one_step(inputs +
                  "%s = Add(%x, %z)  %y = LayerNormalization(%s, float32[20]{...}, float32[20]{...})");
  expect_one_step(inputs + "%d = Div(%x, float32[]{8})  %s = Add(%d, %z)  %y = Softmax(%s)");
  expect_one_step(inputs +
                  "%a = Reshape(%x, int64[4]{2,2,3,20})  %t = Transpose(%a) {perm=[0,2,1,3]}  "
                  "%y = Reshape(%t, int64[3]{2,6,20})");
}

}  // namespace
}  // namespace graphopt::test
