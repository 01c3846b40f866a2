#include <gmock/gmock.h>

#include "common/numbers.h"
#include "cpu/kernel_check.h"
#include "tensor/elements.h"
#include "tools/verify/probes.h"

// Whatever algorithm is forced or tuned, exact values stay exact and an outlier spoils only its own windows.

namespace graphopt::test {
namespace {

using testing::Contains;
using testing::Field;

class Outliers : public KernelTest {
 protected:
  static std::unique_ptr<runtime::Program> forcing(const ir::Graph& graph, const char* algorithm) {
    auto program = compile(graph, {.threads = 2, .forced_algorithm = algorithm});
    EXPECT_THAT(program->inspect().steps, Contains(Field(&StepReport::algorithm, algorithm)));
    return program;
  }

  static void expect_contained(const char* algorithm, const std::string& source) {
    const ir::Graph graph = parse_graph(source + " output %y");
    const auto program = forcing(graph, algorithm);
    const std::vector<Tensor> before = program->run(random_inputs(graph));
    for (const double value : kWildValues) {
      EXPECT_EQ(local_disagreement(*program, graph, inputs_with(graph, value)), "")
          << value << " in " << algorithm << ": " << source;
    }
    EXPECT_EQ(difference(program->run(random_inputs(graph)), before, 0), "");
  }
};

TEST_F(Outliers, StayWithinTheirWindows) {
  on_each_instruction_set([] {
    for (const char* algorithm : {"winograd_2x2", "winograd_4x4", "fft", "lowering"}) {
      expect_contained(algorithm, R"(input %x: float32[2,5,9,11]  input %r: float32[2,8,9,11]  %s = Neg(%r)
          %y = Conv(%x, float32[8,5,3,3]{...}, float32[8]{...}) {pads=[1,1,1,1]} -> Add(_, %s) -> Relu(_))");
      expect_contained(algorithm,
                       "input %x: float32[1,3,15,15] %y = Conv(%x, float32[8,3,5,5]{...}) {strides=[2,2]}");
      expect_contained(algorithm,
                       "input %x: float32[1,8,60] %y = Conv(%x, float32[8,8,7]{...}) {dilations=[2]}");
      // The residual's memory takes the result.
      expect_contained(algorithm, R"(input %x: float32[1,8,9,9]  %r = Conv(%x, float32[8,8,1,1]{...})
          %c = Conv(%x, float32[8,8,3,3]{...}) {pads=[1,1,1,1]} -> Add(_, %r)
          %y = Conv(%c, float32[8,8,1,1]{...}))");
      expect_contained(algorithm,
                       "input %x: float32[1,8,9,9] %y = Conv(%x, float32[6,4,3,3]{...}) {group=2}");
    }
    expect_contained("fft", "input %x: float32[1,8,16,16] %y = Conv(%x, float32[8,1,7,7]{...}) {group=8}");
    expect_contained("fft", "input %x: float32[1,2,200] %y = Conv(%x, float32[2,2,31]{...}) {pads=[30,0]}");
  });
}

TEST_F(Outliers, AreNoticedWhereTheyFillMostOfTheImage) {
  const ir::Graph graph =
      parse_graph("input %x: float32[1,1,40,40] %y = Conv(%x, float32[8,1,3,3]{...}) output %y");
  const NamedTensors inputs = random_inputs(graph);
  Tensor image = inputs[0].second;
  std::fill_n(image.data<float>(), 33 * 40, -9999);
  const auto last_rows = [](const Tensor& result) {
    const std::vector<double> all = read_elements<double>(result);
    return make_tensor<double>(ElementType::Float32, {190}, {all.end() - 190, all.end()});
  };
  for (const char* algorithm : {"winograd_4x4", "fft"}) {
    EXPECT_LE(relative_error(last_rows(forcing(graph, algorithm)->run(inputs)[0]),
                             last_rows(reference_results(graph, inputs)[0])),
              kLayerTolerance)
        << algorithm;
  }
}

TEST_F(Outliers, AreNoticedAmongZeros) {
  const ir::Graph graph =
      parse_graph("input %x: float32[1,8,24,24] %y = Conv(%x, float32[8,8,3,3]{...}) output %y");
  Tensor image(ElementType::Float32, {1, 8, 24, 24});
  image.data<float>()[301] = 1e9;
  for (const char* algorithm : {"winograd_4x4", "fft"})
    EXPECT_EQ(local_disagreement(*forcing(graph, algorithm), graph, {{"x", image}}), "") << algorithm;
}

TEST_F(Outliers, PassThroughEveryEpilogueOfEveryAlgorithm) {
  for (const char* step :
       {"Relu(_)", "Clip(_, float32[]{0}, float32[]{6})", "HardSigmoid(_)", "HardSwish(_)", "Sigmoid(_)",
        "Tanh(_)", "Elu(_)", "Gelu(_)", "QuickGelu(_)", "LeakyRelu(_)", "PRelu(_, float32[8,1,1]{...})"}) {
    for (const char* algorithm : {"direct", "lowering", "depthwise"}) {
      const ir::Graph graph = parse_graph(text(
          "input %x: float32[1,8,6,6] %y = Conv(%x, float32[8,1,3,3]{{...}}) {{group=8}} -> {} output %y",
          step));
      EXPECT_EQ(local_disagreement(*forcing(graph, algorithm), graph, inputs_with(graph, NAN)), "")
          << algorithm << " " << step;
    }
  }
}

TEST_F(Outliers, NoTransformRunsWhereExactnessDecides) {
  const ir::Graph graph = parse_graph(R"(
      input %x: float32[1,8,16,16]
      %ones = Expand(float32[]{1}, int64[4]{8,8,3,3})
      %count = Conv(%x, %ones)  %y = Greater(%count, float32[]{0})
      output %y)");
  const NamedTensors inputs{{"x", tools::probed(random_inputs(graph)[0].second, tools::Probe::Mask, 1)}};
  for (const SessionOptions& options :
       {SessionOptions{.forced_algorithm = "winograd_4x4"}, SessionOptions{.forced_algorithm = "fft"},
        SessionOptions{.tune = true}}) {
    const auto program = compile(graph, options);
    EXPECT_EQ(disagreement(*program, graph, inputs), "");
    for (const StepReport& step : program->inspect().steps)
      EXPECT_THAT(step.algorithm, testing::AnyOf("", "direct", "lowering"));
  }
}

}  // namespace
}  // namespace graphopt::test
