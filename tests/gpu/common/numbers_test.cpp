#include "common/numbers.h"

#include "backend_test.h"
#include "base/format.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// What docs/api.md promises under "Numbers", on every backend, with the default passes and with none.

namespace graphopt::test {
namespace {

class Numbers : public BackendTest {
 protected:
  static void for_each_program(const ir::Graph& graph,
                               absl::FunctionRef<void(const runtime::Program&)> body) {
    for (const PassSet& passes : {PassSet::defaults(), PassSet::none()})
      body(*compile(graph, {.backend = GetParam(), .passes = passes}));
  }

  /// Of a graph with one input, which holds `x` all over.
  static void expect_all(const std::string& source, double x, double wanted) {
    const ir::Graph graph = parse_graph(source + " output %y");
    const Shape shape = graph.inputs()[0]->type().shape();
    const Tensor input = make_tensor(ElementType::Float32, shape, std::vector(element_count(shape), x));
    for_each_program(graph, [&](const runtime::Program& program) {
      const std::vector<double> results = read_elements<double>(program.run({{"x", input}})[0]);
      EXPECT_EQ(results, std::vector(results.size(), wanted)) << source;
    });
  }

  static void expect_as_reference(const std::string& source, double wild, size_t input = 0) {
    const ir::Graph graph = parse_graph(source + " output %y");
    for_each_program(graph, [&](const runtime::Program& program) {
      EXPECT_EQ(local_disagreement(program, graph, inputs_with(graph, wild, input)), "") << source;
    });
  }
};

TEST_P(Numbers, NanSurvives) {
  for (const char* node :
       {"Relu(%x)", "Clip(%x, float32[]{0}, float32[]{1})", "HardSigmoid(%x)", "Max(%x, float32[]{0})",
        "Max(float32[]{0}, %x)", "Min(%x, float32[]{0})", "Min(float32[]{0}, %x)", "ThresholdedRelu(%x)",
        "Shrink(%x)", "ReduceMax(%x, int64[1]{3})", "ReduceMin(%x, int64[1]{1})", "GlobalMaxPool(%x)",
        "MaxPool(%x) {kernel_shape=[3,3]}", "MaxPool(%x) {kernel_shape=[2,2], strides=[2,2]}",
        "LRN(%x) {size=3, beta=0.6}"}) {
    const ir::Graph graph = parse_graph(text("input %x: float32[1,16,6,20] %y = {} output %y", node));
    const NamedTensors inputs = inputs_with(graph, NAN);
    for_each_program(graph, [&](const runtime::Program& program) {
      EXPECT_EQ(local_disagreement(program, graph, inputs), "") << node;
      EXPECT_TRUE(std::ranges::any_of(read_elements<double>(program.run(inputs)[0]), [](double y) {
        return std::isnan(y);
      })) << node;
    });
  }
}

TEST_P(Numbers, NanSurvivesLibraryKernels) {
  expect_as_reference(R"(input %x: float32[1,8,4,4,4]  %c = Conv(%x, float32[8,8,1,1,1]{...})  %r = Relu(%c)
                         %y = MaxPool(%r) {kernel_shape=[2,2,2]})",
                      NAN);
  expect_as_reference(R"(input %x: float32[5,7]  %p = Gemm(%x, float32[7,3]{...}) {alpha=2}  %y = Relu(%p))",
                      NAN);
  for (const auto& [cell, gates] : {std::pair("LSTM", 16), std::pair("GRU", 12)}) {
    expect_as_reference(
        text("input %x: float32[4,2,3] %y = {0}(%x, float32[1,{1},3]{{...}}, float32[1,{1},4]{{...}})", cell,
             gates),
        NAN);
  }
}

TEST_P(Numbers, AWildInputReachesOnlyItsOwnResultsOfATransposedConvolution) {
  for (const char* window : {"3,3]{...}) {strides=[2,2], pads=[1,1,1,1]}", "1,2]{...}) {strides=[2,3]}",
                             "3,2]{...}) {strides=[2,3], dilations=[3,2]}"})
    expect_as_reference(text("input %x: float32[1,2,4,5] %y = ConvTranspose(%x, float32[2,3,{}", window),
                        NAN);
}

TEST_P(Numbers, AMaskedKeyDoesNotLeak) {
  for (const char* fill : {"-inf", "-10000"}) {
    for (const double value : {3e38, double{NAN}}) {
      // The wild element is in the third key.
      const ir::Graph graph = parse_graph(text(R"(
          input %k: float32[1,8,4]  input %q: float32[1,5,8]  input %v: float32[1,4,8]
          %s = MatMul(%q, %k)  %t = Where(bool[4]{{1,1,0,1}}, %s, float32[]{{{}}})  %p = Softmax(%t)
          %y = MatMul(%p, %v)  output %y)",
                                               fill));
      for_each_program(graph, [&](const runtime::Program& program) {
        EXPECT_EQ(difference(program.run(inputs_with(graph, value)), program.run(random_inputs(graph)), 0),
                  "");
      });
    }
  }
}

TEST_P(Numbers, AnAverageOfOnesIsOne) {
  for (const int count : {41, 47, 55}) {
    const std::string input = text("input %x: float32[1,8,3,{}] %y = ", count);
    expect_all(input + "ReduceMean(%x, int64[1]{3})", 1, 1);
    expect_all(input + "GlobalAveragePool(%x)", 1, 1);
    expect_all(input + text("AveragePool(%x) {{kernel_shape=[1,{}], pads=[0,2,0,0]}}", count), 1, 1);
  }
}

TEST_P(Numbers, AResizedConstantStaysWhole) {
  for (const char* mode : {"linear", "cubic"}) {
    expect_all(
        text(R"(input %x: float32[1,8,7,9]  %r = Resize(%x, none, none, int64[4]{{1,8,23,31}}) {{mode="{}"}}
                       %y = Floor(%r))",
             mode),
        255, 255);
  }
}

TEST_P(Numbers, AResizedInfinityStaysInfinite) {
  // Every third position lies on a pixel, and has fewer taps than its neighbours.
  for (const char* sizes : {"1,8,21,27", "1,8,7,27", "1,8,21,9"}) {
    for (const char* last : {"Identity", "Floor"}) {
      expect_all(text(R"(input %x: float32[1,8,7,9]
                         %r = Resize(%x, none, none, int64[4]{{{}}}) {{mode="linear"}}  %y = {}(%r))",
                      sizes, last),
                 INFINITY, INFINITY);
    }
  }
}

TEST_P(Numbers, EachStepIsRoundedByItself) {
  // In one multiply-add, 0.1f * 10 - 1 is not zero.
  expect_all("input %x: float32[9] %p = Mul(%x, float32[]{0.1}) %d = Sub(%p, float32[]{1}) %y = Sign(%d)", 10,
             0);
  expect_all("input %x: float32[9] %r = Reciprocal(%x) %p = Mul(%r, %x) %y = Floor(%p)", 41, 0);
  expect_all(R"(input %x: float32[3,2]  %p = MatMul(%x, float32[2,2]{1,1,-1,-1})
                %e = Add(%p, float32[2]{1e-9,1e-9})  %y = Sign(%e))",
             1, 1);
}

TEST_P(Numbers, SubnormalEpsilonsStay) {
  expect_all("input %x: float32[9] %e = Add(%x, float32[]{1e-40}) %y = Sign(%e)", 0, 1);
  expect_all("input %x: float32[9] %s = Sigmoid(%x) %y = Sign(%s)", -95, 1);
  expect_all("input %x: float32[3,2] %a = Add(%x, float32[2]{0,-95}) %s = Softmax(%a) %y = Sign(%s)", 0, 1);
  expect_all("input %x: float32[9] %y = Mul(%x, float32[]{0.5})", 0x1p-130, 0x1p-131);
  expect_all(R"(input %x: float32[1,8,4,4]  %c = Conv(%x, float32[8,8,3,3]{...})
                %e = Add(%c, float32[]{1e-40})  %y = Sign(%e))",
             0, 1);
}

TEST_P(Numbers, ALargeOffsetKeepsItsDigits) {
  const std::string statistics = "float32[2]{1,1}, float32[2]{0,0}, float32[2]{1e5,1e5}, float32[2]{3,3}";
  for (const std::string& centring :
       {std::string("Add(%x, float32[]{-1e5})"), "BatchNormalization(%x, " + statistics + ")"}) {
    const ir::Graph graph = parse_graph("input %x: float32[1,2,6,6] %s = " + centring +
                                        " %y = Conv(%s, float32[4,2,3,3]{...}) output %y");
    std::vector<double> values = read_elements<double>(random_inputs(graph)[0].second);
    for (double& value : values) value += 1e5;
    const NamedTensors inputs{{"x", make_tensor(ElementType::Float32, {1, 2, 6, 6}, values)}};
    for_each_program(graph, [&](const runtime::Program& program) {
      EXPECT_EQ(disagreement(program, graph, inputs), "") << centring;
    });
  }
}

GRAPHOPT_TEST_ON_ALL_BACKENDS(Numbers);

}  // namespace
}  // namespace graphopt::test
