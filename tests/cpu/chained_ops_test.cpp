#include <gmock/gmock.h>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "cpu/ops/common/tile_fusion.h"
#include "cpu/ops/conv/depthwise.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/ops/pooling/tileable_pooling.h"
#include "ir/decompose.h"

// Steps of two main ops: their kernels, and when the passes make them.

namespace graphopt::test {
namespace {

using testing::Contains;
using testing::Not;

using ChainedOps = KernelTest;

std::unique_ptr<cpu::Tileable> tileable_part(const ir::Node& part, ir::Layout region, double block_scale) {
  std::optional<cpu::Convolution> convolution = cpu::convolution_of(part, region);
  if (!convolution) return cpu::tileable_pooling(part, region);
  if (convolution->groups == 1)
    return std::make_unique<cpu::ImplicitGemm>(*cpu::as_implicit_gemm(part, region), block_scale);
  convolution->prepacked_inputs.clear();  // They are numbered for the part.
  return cpu::tileable_depthwise(*convolution);
}

/// The kernel of two ops that run tile by tile, whether or not it pays.
constexpr cpu::KernelDef kUnconditional{
    .algorithm = "tile_fusion",
    .offer = [](const ir::Node& node, ir::Layout region,
                const cpu::KernelContext& /*context*/) -> std::optional<cpu::LayoutOffer> {
      const auto producer = tileable_part(*ir::decompose(node, ir::Parts::MainOps).first(), region, 1);
      if (!producer) return std::nullopt;
      cpu::LayoutOffer offer{std::vector(node.inputs().size(), ir::Layout::Plain), {region}};
      if (producer->description().typical.input.block > 1) offer.inputs[0] = region;
      return offer;
    },
    .make =
        [](const ir::Node& node, const cpu::KernelContext& context) {
          ir::Graph parts = ir::decompose(node, ir::Parts::MainOps);
          const ir::Layout region = node.output()->type().layout();
          return cpu::fuse_tiles(tileable_part(*parts.first(), region, context.block_scale),
                                 tileable_part(*parts.last(), region, context.block_scale), context);
        },
    .has_blocks = true,
    .takes_free_sizes = true};

TEST_F(ChainedOps, ConvDepthwiseOverRandomShapes) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 25; ++trial) {
      const Shape image{between(1, 2), one_of({3, 8, 12}), between(14, 22), between(14, 20)};
      EXPECT_GE(
          check(kUnconditional,
                text("input %x: float32{0} %y = Conv(%x, float32[{1},{2},{3},{3}]{{...}}, "
                     "float32[{1}]{{...}}) {{pads={4}, strides={5}}}{6} "
                     "-> Conv(_, float32[{1},1,{7},{7}]{{...}}, float32[{1}]{{...}}) "
                     "{{group={1}, pads={8}, strides={9}}}{6}",
                     image, one_of({5, 16, 44}), image[1], one_of({1, 1, 3}), list_of(4, 0, between(0, 1)),
                     list_of(2, 1, 2), one_of({"", " -> Relu(_)", " -> Sigmoid(_)"}), one_of({3, 5}),
                     list_of(4, 0, one_of({1, 6})), list_of(2, 1, 2))),
          1);
    }
  });
  EXPECT_GE(checks_with_free_sizes, 25);
}

TEST_F(ChainedOps, DepthwiseAndPoolingProduceTilesToo) {
  on_each_instruction_set([&] {
    for (const int channels : {5, 36}) {
      for (const std::string& producer :
           {text("Conv(%x, float32[{0},1,3,3]{{...}}) {{group={0}, pads=[1,0,2,1]}} -> Tanh(_)", channels),
            std::string("MaxPool(%x) {kernel_shape=[3,2], strides=[2,1], pads=[1,1,1,0]}"),
            std::string(
                "AveragePool(%x) {kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1}")}) {
        EXPECT_GE(check(kUnconditional, text("input %x: float32[2,{0},14,11] %y = {1} -> Conv(_, "
                                             "float32[{0},1,3,3]{{...}}) {{group={0}, pads=[4,1,1,1]}}",
                                             channels, producer)),
                  1);
      }
    }
  });
  EXPECT_GE(checks_with_free_sizes, 6);
}

/// Also checks the numbers.
std::vector<std::string> ops_of(const std::string& source, SessionOptions options = {}) {
  const ir::Graph graph = parse_graph(source);
  const NamedTensors inputs = random_inputs(graph);
  options.threads = 2;
  options.forbidden_algorithms.emplace_back("direct");
  const auto program = compile(graph, options);
  EXPECT_EQ(disagreement(*program, graph, inputs), "") << source;
  std::vector<std::string> ops;
  for (const StepReport& step : program->inspect().steps) ops.push_back(step.op);
  return ops;
}

std::string expansion(const char* rest) {
  return text(R"(
    input %x: float32[1,16,12,12]
    %a = Conv(%x, float32[512,16,1,1]{{...}}) -> Relu(_)
    %y = Conv(%a, float32[512,1,3,3]{{...}}) {{group=512, pads=[1,1,1,1]}} {} output %y)",
              rest);
}

TEST_F(ChainedOps, ADepthwiseConvolutionJoinsTheOneBeforeIt) {
  EXPECT_THAT(ops_of(expansion("-> Relu(_)")), Contains("Conv+Relu+Conv+Relu"));
  EXPECT_THAT(ops_of(expansion("-> Add(_, %a)")), Contains("Conv+Relu"));
  EXPECT_THAT(ops_of(expansion("output %a")), Contains("Conv+Relu"));
  EXPECT_THAT(ops_of(expansion(""), {.forced_algorithm = "fft"}), Contains("Conv+Relu"));
  EXPECT_THAT(ops_of(expansion(""), {.passes = PassSet::defaults().disable("ConvDepthwiseFusion")}),
              Contains("Conv+Relu"));
}

TEST_F(ChainedOps, ASignalOfOneRowKeepsItsTwoSteps) {
  EXPECT_THAT(ops_of("input %x: float32[1,8,6] %a = Conv(%x, float32[8,8,2]{...}) "
                     "%y = Conv(%a, float32[8,1,3]{...}) {group=8, pads=[1,1]} output %y",
                     {.passes = PassSet::defaults().disable("NchwcTransformer")}),
              Not(Contains("Conv+Conv")));
}

std::string excitation(const char* gate, const char* product, int filters = 24) {
  return text(R"(
    input %image: float32[2,16,7,9]
    input %r: float32[2,{2},7,9]
    %x = Conv(%image, float32[48,16,1,1]{{...}})
    %mean = GlobalAveragePool(%x)
    %gate = Conv(%mean, float32[48,48,1,1]{{...}}) -> {0}(_)
    %gated = {1}
    %y = Conv(%gated, float32[{2},48,1,1]{{...}}, float32[{2}]{{...}}) -> Add(_, %r)
    output %y)",
              gate, product, filters);
}

TEST_F(ChainedOps, AGateGoesIntoTheNextWeights) {
  on_each_instruction_set([] {
    const SessionOptions channels_last{.passes = PassSet::defaults().disable("NchwcTransformer")};
    EXPECT_THAT(ops_of(excitation("Sigmoid", "Mul(%x, %gate)")), Contains("Mul+Conv+Add"));
    EXPECT_THAT(ops_of(excitation("HardSigmoid", "Mul(%gate, %x)"), channels_last), Contains("Mul+Conv+Add"));
  });
}

TEST_F(ChainedOps, AGateStaysIfItIsUnboundedOrTheWeightsAreTheLargerSide) {
  EXPECT_THAT(ops_of(excitation("Relu", "Mul(%x, %gate)")), Not(Contains("Mul+Conv+Add")));
  EXPECT_THAT(ops_of(excitation("Sigmoid", "Mul(%x, %gate)", 64)), Not(Contains("Mul+Conv+Add")));
}

TEST_F(ChainedOps, AreTakenApartWhereTheBackendDeclinesThem) {
  EXPECT_THAT(ops_of("input %x: float32[1,2,4,4] %y = Conv(%x, float32[2,2,1,1]{...}) -> Conv(_, "
                     "float32[3,2,2,2]{...}) output %y",
                     {.passes = PassSet::none()}),
              testing::ElementsAre("Conv", "Conv"));
}

}  // namespace
}  // namespace graphopt::test
