#include <gmock/gmock.h>

#include <cmath>

#include "base/format.h"
#include "common/expectations.h"
#include "common/graphs.h"
#include "cpu/kernel_check.h"
#include "ir/print.h"
#include "ops/quantization/block_weights.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;

class NarrowWeights : public KernelTest {
 protected:
  /// Random bits.
  std::string codes(ElementType type, const Shape& shape) {
    Tensor tensor(type, shape);
    for (auto& byte : std::span(static_cast<uint8_t*>(tensor.mutable_raw_data()), tensor.byte_size()))
      byte = between(0, UINT8_MAX);
    return ir::tensor_literal(tensor);
  }

  /// The three operands and the attributes, from the comma on.
  std::string blocks(const ops::BlockFormat& format, int64_t rows, std::string_view more = "") {
    const std::string reals = text("float32[{},{}]{{...}}", rows, format.blocks());
    const int64_t kind = between(0, 2);
    return text(", {}, {}, {}) {{bits={}, block_size={}, K={}{}}}",
                codes(ElementType::UInt8, {rows, format.row_bytes()}), reals,
                kind == 0   ? "none"
                : kind == 1 ? reals
                            : codes(ElementType::UInt8, {rows, format.bytes_for(format.blocks())}),
                format.bits, format.block_size, format.depth, more);
  }

  ops::BlockFormat any_format() { return {one_of({2, 4, 4, 8}), one_of({16, 32, 48, 128}), between(1, 150)}; }

  /// Weights that the type holds exactly.
  std::string rounded_weights(ElementType type, const Shape& shape) {
    return ir::tensor_literal(
        make_tensor(ElementType::Float32, shape, read_elements<double>(random_tensor(type, shape, random_))));
  }

  static void expect_kernel(const std::string& source, const std::string& kernel,
                            const SessionOptions& options = {}) {
    const ir::Graph graph = parse_graph(source + " output %y");
    const auto program = compile(graph, options);
    for (const int64_t rows : {1, 2, 130}) {
      const NamedTensors inputs = random_inputs(graph, {{"S", rows}});
      EXPECT_EQ(disagreement(*program, graph, inputs), "") << kernel << rows;
      EXPECT_THAT(program->inspect(compiler::shapes_of(inputs)).steps,
                  Contains(Field(&StepReport::kernel, HasSubstr(kernel))));
    }
  }

 private:
  Random random_{5};
};

TEST_F(NarrowWeights, ProductsWithCodes) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 30; ++trial) {
      const ops::BlockFormat format = any_format();
      const int64_t columns = between(1, 70);
      EXPECT_EQ(check(text("input %x: float32[{0},{1}] input %r: float32[{0},{2}] %y = MatMulNBits(%x{3}{4}",
                           one_of({1, 1, 2, 13}), format.depth, columns, blocks(format, columns),
                           one_of({"", " -> Add(_, %r)", " -> Gelu(_)"}))),
                1);
    }
  });
  EXPECT_GE(checks_with_free_sizes, 10);
}

// Whole numbers with 127 in each block are their own quantization.
TEST_F(NarrowWeights, ProductsWithActivationsInInt8) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 16; ++trial) {
      const ops::BlockFormat format{4, one_of({16, 32, 48, 128}), between(1, 200)};
      const int64_t rows = between(1, 11);
      const ir::Graph graph =
          parse_graph(text("input %x: float32[S,{}] %y = MatMulNBits(%x{} -> Relu(_) output %y", format.depth,
                           blocks(format, between(1, 40), ", may_quantize=1")));
      std::vector<double> numbers;
      for (int64_t i = 0; i < rows * format.depth; ++i) {
        const bool is_extreme = trial % 4 == 0 || i % format.depth % format.block_size == 0;
        numbers.push_back(std::ldexp(is_extreme ? -127 : static_cast<double>(between(-127, 127)),
                                     static_cast<int>(i / format.depth)));
      }
      const NamedTensors inputs{{"x", make_tensor(ElementType::Float32, {rows, format.depth}, numbers)}};
      const auto program = compile(graph, {.threads = 2});
      EXPECT_EQ(disagreement(*program, graph, inputs), "");
      EXPECT_EQ(program->inspect(compiler::shapes_of(inputs)).steps.at(0).kernel, "integer:blocks:int4");
    }
  });
}

TEST_F(NarrowWeights, ARowThatIsNotFiniteSpoilsOnlyItself) {
  for (const char* level : {"", ", may_quantize=1"}) {
    const ir::Graph graph = parse_graph(
        text("input %x: float32[3,64] %y = MatMulNBits(%x{} output %y", blocks({4, 32, 64}, 5, level)));
    for (const float wild : {NAN, INFINITY}) {
      NamedTensors inputs = random_inputs(graph);
      inputs[0].second.data<float>()[64 + 40] = wild;
      const std::vector<double> results = read_elements<double>(compile(graph, {})->run(inputs)[0]);
      for (size_t i = 0; i < results.size(); ++i)
        EXPECT_EQ(std::isfinite(results[i]), i / 5 != 1) << level << i;
    }
  }
}

TEST_F(NarrowWeights, LookUps) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 10; ++trial)
      EXPECT_EQ(check(text("input %i: {}[2,3] %y = GatherNBits(%i{}", one_of({"int32", "int64"}),
                           blocks(any_format(), between(9, 60)))),
                1);
    EXPECT_EQ(check("input %i: int64[2,3] %y = TiedGather(%i, float32[7,37]{...})"), 1);
    EXPECT_EQ(check("input %i: int64[5] %y = TiedGather(%i, float32[37,7]{...}) {transB=1}"), 1);
  });
  const ir::Graph graph = parse_graph("input %i: int64[1] %y = TiedGather(%i, float32[2,5]{...}) output %y");
  EXPECT_THAT([&] { compile(graph, {})->run({{"i", make_list({5})}}); },
              fails_with(ErrorCode::InvalidInput, "5"));
}

TEST_F(NarrowWeights, FloatsThatFitSixteenBitsAreStoredSo) {
  for (const ElementType type : {ElementType::Float16, ElementType::BFloat16}) {
    const std::string source =
        text("input %x: float32[S,272] %y = MatMul(%x, {})", rounded_weights(type, {272, 243}));
    on_each_instruction_set(
        [&] { expect_kernel(source, text(":{}", type), {.forced_algorithm = "lowering"}); });
    expect_kernel(source, text(":{}", type), {.forced_algorithm = "strassen"});
  }
  const auto program =
      compile(parse_graph("input %x: float32[1,256] %y = MatMul(%x, float32[256,256]{...}) output %y"), {});
  EXPECT_EQ(program->inspect().steps.at(0).kernel, "vector:lowering");
}

TEST_F(NarrowWeights, SuchWeightsUnpackExactly) {
  const ir::Graph graph =
      parse_graph(text("input %x: float32[S,259] %y = Gemm(%x, {}) {{transB=1}} output %y",
                       rounded_weights(ElementType::Float16, {261, 259})));
  const Tensor original = graph.constants().at(0)->constant()->tensor().clone();
  const auto program = compile(graph, {.forced_algorithm = "lowering"});
  program->run(random_inputs(graph));
  const ir::ConstantPtr weights = program->model().optimized().usual().graph.constants().at(0)->constant();
  ASSERT_FALSE(weights->prepacked_weights().empty());
  EXPECT_TRUE(identical(weights->tensor(), original));
}

TEST_F(NarrowWeights, StayNarrowBehindADequantizeLinear) {
  const auto product = [&](ElementType type, const Shape& scales, bool has_zeros,
                           std::string_view attributes) {
    return text(
        "input %x: float32[S,264] %w = DequantizeLinear({}, float32{}{{...}}, {}) {{{}}} %y = MatMul(%x, %w)",
        codes(type, {264, 250}), scales, has_zeros ? codes(type, scales) : "none", attributes);
  };
  expect_kernel(product(ElementType::Int4, {9, 250}, false, "axis=0, block_size=32"), ":int4");
  expect_kernel(product(ElementType::UInt4, {5, 250}, true, "axis=0, block_size=64"), ":int4");
  expect_kernel(product(ElementType::Int8, {250}, true, "axis=1"), ":int8");
  expect_kernel(product(ElementType::UInt8, {}, false, "axis=1"), ":int8");
  expect_kernel(text("input %x: float32[S,264] %w = DequantizeLinear({}, float32[250]{{...}}) {{axis=0}}"
                     " %y = Gemm(%x, %w, float32[250]{{...}}) {{transB=1}}",
                     codes(ElementType::Int8, {250, 264})),
                ":int8");
  expect_kernel(
      text("input %i: int64[S] %w = DequantizeLinear({}, float32[250,3]{{...}}) {{axis=1, block_size=128}}"
           " %y = Gather(%w, %i)",
           codes(ElementType::Int4, {250, 264})),
      "look-up:int4");
}

TEST_F(NarrowWeights, TiedEmbeddingsAreStoredOnce) {
  const ir::Graph graph = parse_graph(R"(input %i: int64[S]  %w = float32[128,512]{...}  %t = Transpose(%w)
      %e = Gather(%t, %i)  %y = MatMul(%e, %w)  output %y)");
  const auto program = compile(graph, {.threads = 1});
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
  const std::vector<ir::Value*> constants = program->model().optimized().usual().graph.constants();
  ASSERT_EQ(constants.size(), 1);
  EXPECT_EQ(std::ranges::count_if(constants[0]->constant()->prepacked_weights(),
                                  [](const auto& entry) { return entry.second.unpack != nullptr; }),
            1);
  EXPECT_FALSE(constants[0]->constant()->is_pinned());
}

}  // namespace
}  // namespace graphopt::test
