#include "backend_test.h"
#include "common/expectations.h"
#include "kernels_cases.h"
#include "tensor/elements.h"

// Every backend's kernels against the reference kernels, through a whole session.

namespace graphopt::test {
namespace {

constexpr double kExact = 0;
constexpr double kHalfTolerance = 1e-2;

class Kernels : public BackendTest {
 protected:
  static void expect_agreement(const ir::Graph& graph, const NamedTensors& inputs,
                               const SessionOptions& options, double tolerance) {
    const auto program = compile(graph, options);
    const std::vector<Tensor> actual = program->run(inputs);
    const std::vector<Tensor> expected = reference_results(graph, inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (identical(actual[i], expected[i])) continue;
      const std::string node = describe(*graph.outputs()[i].value->producer());
      EXPECT_NE(tolerance, kExact) << node << " gave " << ir::tensor_literal(actual[i]);
      EXPECT_EQ(difference({actual[i]}, {expected[i]}, tolerance), "") << node;
    }
    for (const StepReport& step : program->inspect().steps)
      EXPECT_TRUE(!is_gpu() || step.is_on_device || step.op == "Memcpy") << step.op << ": " << step.reason;
  }

  static void check(const Calls& calls, double tolerance = kLayerTolerance) {
    const Batch batch(calls);
    expect_agreement(batch.graph, batch.inputs, options(), tolerance);
  }

  static void expect_failure(const std::string& call, const std::string& cause) {
    const Batch batch({call});
    EXPECT_THAT([&] { compile(batch.graph, options())->run(batch.inputs); },
                fails_with(ErrorCode::InvalidInput, cause));
  }

  ShapeDice dice_{1};
};

TEST_P(Kernels, FunctionsAtEveryMagnitude) {
  // An error is relative to the whole result, so each magnitude is a graph input of its own. They share a
  // kernel.
  Calls calls;
  for (const char* x : {"{-0.9,-0.3,0,0.2,0.7}", "{-1e-3,2e-3,3e-4,-4e-3,1e-3}", "{-5.5,-2.5,1.5,2.5,4}",
                        "{-200,-30,9,20,80}"}) {
    for (const std::string op : {"Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Gelu", "HardSwish", "Neg",
                                 "QuickGelu", "Relu", "Round", "Sigmoid", "Sin", "Softplus", "Tanh"}) {
      calls.push_back(text("{}(?float32[5]{})", op, x));
    }
    calls.push_back(text("Elu(?float32[5]{}) {{alpha=2}}", x));
    calls.push_back(text("HardSigmoid(?float32[5]{}) {{alpha=0.3, beta=0.4}}", x));
    calls.push_back(text(R"(Gelu(?float32[5]{}) {{approximate="tanh"}})", x));
  }
  calls.emplace_back("Sqrt(?float32[3]{1e-8,2,1e9}) -> Reciprocal(_) -> Log(_) -> Div(?float32[3], _)");
  calls.emplace_back("Pow(?float32[3]{0.3,-2,5}, ?float32[3]{1.7,3,-0.5})");
  calls.emplace_back("Pow(?float32[4]{-1,-1,-2,0}, ?int64[4]{16777217,16777218,-3,0})");
  calls.emplace_back("Clip(?float32[7], ?float32[]{0.4}, ?float32[1,1]{-0.2})");
  calls.emplace_back("Clip(?float32[7], none, float32[]{0.1})");
  check(calls);
}

TEST_P(Kernels, IntegersWrapAround) {
  check({"Add(?int8[2]{127,-128}, ?int8[2]{1,-1}) -> Mul(_, int8[]{-3}) -> Div(_, int8[]{2})",
         "Mul(?uint16[2]{65535,300}, ?uint16[2]{65535,300}) -> Sub(uint16[]{0}, _) -> Abs(_)",
         "Neg(?int32[3]{-2147483648,5,-6}) -> PRelu(_, int32[]{3}) -> Abs(_)",
         "Div(?int64[3,1]{-9223372036854775808,-7,9007199254740993}, ?int64[2]{-1,2})",
         "Div(?uint32[2]{4294967295,7}, ?uint32[2]{4294967295,2})",
         "Relu(?int16[9]) -> Max(_, ?int16[9]) -> Clip(_, int16[]{1}, int16[]{6})"},
        kExact);
}

TEST_P(Kernels, Logic) {
  check({"Less(?float32[3,1]{nan,-inf,1}, ?float32[3]{1,-inf,2})", "LessOrEqual(?int32[7,1], ?int32[9])",
         "Greater(?uint8[33], ?uint8[33]) -> Not(_)", "GreaterOrEqual(?int8[33], int8[]{-2})",
         "Equal(?uint64[2]{9007199254740993,9007199254740992}, uint64[]{9007199254740993})",
         "And(?bool[2,1,1,1]{0,1}, ?bool[2,1,1]{0,1}) -> Or(_, ?bool[2,1]{0,1}) -> Xor(_, ?bool[2]{0,1})",
         "Where(?bool[4]{1,0,1,0}, ?float32[4]{-0,1,inf,2}, float32[]{-inf})"},
        kExact);
}

TEST_P(Kernels, CastsAreExact) {
  const std::string floats = "?float32[9]{nan,1e30,-1e30,-1.9,300.7,1e19,65520,6e-8,-0}";
  Calls calls;
  for (const char* type : {"int64", "uint64", "int8", "bool"})
    calls.push_back(text(R"(Cast({}) {{to="{}"}})", floats, type));
  calls.emplace_back(
      R"(Cast(?float32[8]{-inf,65519,65520,6e-8,2.9e-8,-0,1.00048828125,1.00146484375}) {to="float16"})");
  calls.emplace_back(R"(Cast(?float16[3]{6e-8,-inf,0.333}) {to="float32"})");
  calls.emplace_back(R"(Cast(?int64[3]{9007199791611907,-1,16777217}) {to="float32"})");
  calls.emplace_back(R"(Cast(?int32[3]{-1,65536,200}) {to="uint16"})");
  check(calls, kExact);
}

TEST_P(Kernels, Float16RoundsAfterEachStep) {
  check({"Mul(?float16[5,8], ?float16[8]) -> Add(_, ?float16[5,8]) -> Relu(_)"}, kExact);
}

TEST_P(Kernels, Broadcasts) { check(broadcasts(dice_)); }
TEST_P(Kernels, DataMovement) { check(data_movements(dice_), kExact); }
TEST_P(Kernels, JoinsAndSplits) { check(joins_and_splits(dice_), kExact); }
TEST_P(Kernels, Windows) { check(windows(dice_)); }
TEST_P(Kernels, Interpolations) { check(interpolations(dice_)); }
TEST_P(Kernels, Reductions) { check(reductions(dice_)); }
TEST_P(Kernels, Normalizations) { check(normalizations(dice_)); }
TEST_P(Kernels, Convolutions) { check(convolutions(dice_)); }
TEST_P(Kernels, MatMuls) { check(matmuls(dice_)); }
TEST_P(Kernels, BlockWeights) { check(block_weights(dice_)); }

TEST_P(Kernels, NormalizationsSurviveLargeOffsetsAndMasks) {
  check({"Softmax(?float32[2,3]{1000,-inf,1000,-inf,-inf,-500})"}, kExact);
  check({"LayerNormalization(?float32[5]{10000.1,10000.3,9999.8,10000,10000.7}, float32[]{1})"});
}

TEST_P(Kernels, RefuseBadData) {
  expect_failure("Div(?int32[3], ?int32[3]{1,0,2})", "divided by zero");
  expect_failure("Mod(?int32[3], ?int32[3]{1,0,2})", "divided by zero");
  for (const char* index : {"3", "-4", "4294967296"}) {
    for (const char* op : {"Gather", "GatherElements", "GatherND"})
      expect_failure(text("{}(?float32[3,2], ?int64[2,1]{{0,{}}})", op, index), "out of range");
  }
  expect_failure("Gather(?float32[3,2], int64[2]{0,3})", "out of range");
}

TEST_P(Kernels, ARegionBetweenConvolutions) {
  const ir::Graph graph = parse_graph(R"(
    input %x: float32[1,3,9,7]
    %a = Conv(%x, float32[16,3,3,3]{...}) {pads=[1,1,1,1]} -> Tanh(_)
    %left, %right = Split(%a) {axis=1, num_outputs=2}
    %pooled = MaxPool(%right) {kernel_shape=[2,2], strides=[2,2], ceil_mode=1}
    %large = Resize(%pooled, none, none, int64[4]{1,8,9,7})
    %gate = GlobalAveragePool(%left)
    %gated = Mul(%left, %gate)
    %joined = Concat(%gated, %large) {axis=1}
    %y = Conv(%joined, float32[16,1,3,3]{...}) {group=16}
    output %y)");
  expect_agreement(graph, random_inputs(graph), options(), kLayerTolerance);
  if (!is_gpu()) return;
  SessionOptions halves = options();
  halves.precision = Precision::Float16;
  expect_agreement(graph, random_inputs(graph), halves, kHalfTolerance);
  EXPECT_THAT(compile(graph, halves)->inspect().graph, testing::HasSubstr("%joined@nhwc@device16"));
}

GRAPHOPT_TEST_ON_ALL_BACKENDS(Kernels);

}  // namespace
}  // namespace graphopt::test
