#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "ir/attribute.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::test {
namespace {

class ProductKernel : public KernelTest {
 protected:
  /// Bytes of any value.
  Conditions all_bytes(int steps = 0) {
    Conditions conditions;
    conditions.steps = steps;
    conditions.bytes = [this](const ir::Type& type) {
      Tensor bytes(type.element(), type.shape());
      std::generate_n(static_cast<uint8_t*>(bytes.mutable_raw_data()), bytes.size(),
                      [&] { return static_cast<uint8_t>(between(0, UINT8_MAX)); });
      return bytes;
    };
    return conditions;
  }

  std::string_view any_8bit_type() { return one_of<std::string_view>({"uint8", "int8"}); }

  /// Positive scales that differ from each other.
  std::string scales_of(const Shape& shape, double unit) {
    std::vector<double> scales(element_count(shape));
    for (double& scale : scales) scale = unit * static_cast<double>(between(8, 15));
    return ir::tensor_literal(make_tensor(ElementType::Float32, shape, scales));
  }

  /// Expects no reference kernel, and NaN and infinity just where the reference has them.
  static void expect_same_wild_results(const std::string& source, double wild) {
    const ir::Graph graph = parse_graph(source + " output %y");
    NamedTensors inputs = random_inputs(graph);
    std::vector<double> numbers = read_elements<double>(inputs[0].second);
    numbers[numbers.size() / 2] = wild;
    write_elements(inputs[0].second, numbers);
    const auto program = compile(graph, {.threads = 1});
    for (const StepReport& step : program->inspect().steps) EXPECT_FALSE(step.is_reference) << source;
    const auto actual = read_elements<double>(program->run(inputs)[0]);
    const auto expected = read_elements<double>(reference_results(graph, inputs)[0]);
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_EQ(std::isnan(actual[i]), std::isnan(expected[i])) << source << " at " << i;
      ASSERT_EQ(std::isinf(actual[i]), std::isinf(expected[i])) << source << " at " << i;
    }
  }
};

TEST_F(ProductKernel, MatMulInEveryWideType) {
  on_each_instruction_set([&] {
    for (int64_t columns = 1; columns <= 36; ++columns) {
      const int64_t rows = 1 + columns % 14;
      const int64_t depth = one_of({1, 5, 19, 270});
      const int flip_a = chance(3) ? 1 : 0;
      const int flip_b = chance(3) ? 1 : 0;
      Shape a = flip_a == 1 ? Shape{depth, rows} : Shape{rows, depth};
      Shape b = flip_b == 1 ? Shape{columns, depth} : Shape{depth, columns};
      if (chance(2)) a.insert(a.begin(), {2, 1});
      if (chance(2)) b.insert(b.begin(), one_of({1, 3}));
      EXPECT_EQ(check(text("input %a: {0}{1} input %b: {0}{2} "
                           "%y = TransposedMatMul(%a, %b) {{transA={3}, transB={4}}}",
                           one_of({"float64", "int32", "int64", "uint32", "uint64"}), a, b, flip_a, flip_b)),
                1);
    }
  });
  EXPECT_EQ(check("input %a: float64[290,40] input %b: float64[40,150] %y = MatMul(%a, %b)"), 1);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(ProductKernel, IntegersWrapAround) {
  EXPECT_EQ(check("input %a: int32[7,9] input %b: int32[9,5] %y = MatMul(%a, %b)", 1e8), 1);
  EXPECT_EQ(check("input %a: int64[7,9] input %b: int64[9,5] %y = MatMul(%a, %b)", 1e17), 1);
  EXPECT_EQ(check("input %a: int64[7,9] input %b: int64[9] %y = MatMul(%a, %b)", 1e17), 1);
}

TEST_F(ProductKernel, MatMulOfVectors) {
  const auto check_shapes = [](std::string_view type, const Shape& a, const Shape& b) {
    EXPECT_EQ(check(text("input %a: {0}{1} input %b: {0}{2} %y = MatMul(%a, %b)", type, a, b)), 1);
  };
  on_each_instruction_set([&] {
    for (int64_t length = 1; length <= 70; ++length) {
      const int64_t other = between(2, 9);
      const auto type = one_of<std::string_view>({"float32", "float32", "float64", "int32", "int64"});
      check_shapes(type, {2, other, length}, chance(2) ? Shape{length} : Shape{2, length, 1});
      check_shapes(type, chance(2) ? Shape{other} : Shape{2, 1, other}, {2, other, length});
    }
  });
  check_shapes("float64", {40000}, {40000});
  check_shapes("float32", {2100}, {2100, 40});
  check_shapes("float32", {30}, {30, 4200});
  check_shapes("float32", {600, 300}, {300});
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(ProductKernel, AWildNumberSpoilsItsOwnResults) {
  for (const double wild : {NAN, INFINITY}) {
    for (const char* source : {"input %a: float64[7,9] input %b: float64[9,11] %y = MatMul(%a, %b)",
                               "input %b: float64[9,11] input %a: float64[7,9] %y = MatMul(%a, %b)",
                               "input %a: float32[7,9] input %b: float32[9] %y = MatMul(%a, %b)",
                               "input %b: float32[9,11] input %a: float32[9] %y = MatMul(%a, %b)"})
      expect_same_wild_results(source, wild);
  }
  expect_same_wild_results("input %x: float32[3,20,20] %y = Det(%x)", NAN);
}

TEST_F(ProductKernel, IntegerMatMulOfActivations) {
  on_each_instruction_set([&] {
    for (int64_t columns = 1; columns <= 70; ++columns) {
      const int64_t rows = one_of({1, 3, 7, 50});
      const int64_t depth = 1 + columns * 7 % 37;
      const Shape a = chance(3) ? Shape{rows, depth} : Shape{2, rows, depth};
      const Shape b = chance(3) ? Shape{depth, columns} : Shape{2, depth, columns};
      const auto by_row = one_of<Shape>({{}, {rows}, a.size() > 2 ? Shape{2, rows, 1} : Shape{1}});
      const auto by_column = one_of<Shape>({{}, {columns}, b.size() > 2 ? Shape{2, 1, columns} : Shape{1}});
      const std::string inputs =
          text("input %a: {0}{2} input %b: {1}{3} input %za: {0}{4} input %zb: {1}{5} ", any_8bit_type(),
               any_8bit_type(), a, b, by_row, by_column);
      const std::string call =
          columns % 2 == 0
              ? text("MatMulInteger(%a, %b{})", one_of({", %za, %zb", ", %za, %zb", ", none, %zb", ""}))
              : text("QLinearMatMul(%a, {}, %za, %b, {}, %zb, float32[]{{64}}, {}[]{{37}})",
                     scales_of(by_row, 1.0 / 64), scales_of(by_column, 1.0 / 16), any_8bit_type());
      EXPECT_EQ(check(text("{}%y = {}", inputs, call), all_bytes()), 1);
    }
  });
  for (const char* operands :
       {"input %a: uint8[9] input %b: int8[2,9,5]", "input %a: int8[4,9] input %b: int8[9]",
        "input %a: uint8[400,8] input %b: uint8[8,400]"})
    EXPECT_EQ(check(text("{} %y = MatMulInteger(%a, %b)", operands), all_bytes()), 1);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(ProductKernel, AZeroPointAlongTheSumIsLeftToTheReference) {
  EXPECT_EQ(
      check("input %a: uint8[3,4] input %b: uint8[4,5] input %z: uint8[1,4] %y = MatMulInteger(%a, %b, %z)"),
      0);
}

TEST_F(ProductKernel, IntegerConvolutionWithComputedWeights) {
  for (int trial = 0; trial < 60; ++trial) {
    const size_t rank = 1 + trial % 3;
    const int64_t groups = between(1, 2);
    const int64_t filters = groups * between(1, 4);
    const bool is_pointwise = chance(5);
    Shape image = trial == 1 ? Shape{29, 31} : list_of(rank, 5, 7);
    Shape weights = list_of(rank, 1, is_pointwise ? 1 : 3);
    weights.insert(weights.begin(), {filters, between(1, 3)});
    image.insert(image.begin(), {2, groups * weights[1]});
    const Shape by_filter = chance(2) ? Shape{filters} : Shape{};
    const std::string window = is_pointwise ? ""
                                            : text(", strides={}, dilations={}, pads={}", list_of(rank, 1, 2),
                                                   list_of(rank, 1, 2), list_of(2 * rank, 0, 3));
    const std::string call =
        chance(2)
            ? "ConvInteger(%x, %w, %zx, %zw)"
            : text("QLinearConv(%x, float32[]{{0.25}}, %zx, %w, {}, %zw, float32[]{{64}}, uint8[]{{90}}{})",
                   scales_of(by_filter, 1.0 / 16), chance(3) ? "" : ", %bias");
    EXPECT_EQ(check(text("input %x: {0}{2} input %w: {1}{3} input %zx: {0}[] input %zw: {1}{4} "
                         "input %bias: int32[{5}] %y = {6} {{group={7}{8}}}",
                         any_8bit_type(), any_8bit_type(), image, weights, by_filter, filters, call, groups,
                         window),
                    all_bytes()),
              1);
  }
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(ProductKernel, OneRowTimesConstantBytes) {
  on_each_instruction_set([&] {
    for (const int64_t depth : {1, 2, 3, 4, 65}) {
      EXPECT_EQ(
          check(text("input %a: {0}[1,{1}] input %z: {0}[] %y = MatMulInteger(%a, {2}, %z)", any_8bit_type(),
                     depth, ir::tensor_literal(all_bytes().bytes({ElementType::Int8, ir::Dims{depth, 70}}))),
                all_bytes()),
          1);
    }
  });
}

TEST_F(ProductKernel, AttentionOfOneQuery) {
  on_each_instruction_set([&] {
    for (const int64_t keys : {1, 2, 7, 8, 17, 600}) {
      EXPECT_EQ(
          check(text("input %q: float32[2,1,{1}] input %k: float32[2,{1},{0}] input %v: float32[2,{0},{2}] "
                     "input %m: float32[1,{0}] %y = Attention(%q, %k, %v{3}) {{scale=0.5}}",
                     keys, between(1, 40), between(1, 40), one_of({"", ", %m"}))),
          1);
    }
  });
}

TEST_F(ProductKernel, Determinant) {
  for (int64_t size = 1; size <= 36; ++size)
    EXPECT_EQ(check(text("input %x: {0}[3,{1},{1}] %y = Det(%x)", one_of({"float32", "float64"}), size)), 1);
  EXPECT_EQ(check("input %x: float32[2000,3,3] %y = Det(%x)"), 1);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(ProductKernel, ARepeatedRowGivesADeterminantOfZero) {
  constexpr int64_t kSize = 40;
  const ir::Graph graph = parse_graph(text("input %x: float64[{0},{0}] %y = Det(%x) output %y", kSize));
  NamedTensors inputs = random_inputs(graph);
  std::vector<double> matrix = read_elements<double>(inputs[0].second);
  std::copy_n(matrix.begin(), kSize, matrix.end() - kSize);
  write_elements(inputs[0].second, matrix);
  EXPECT_EQ(read_scalar<double>(compile(graph, {.threads = 1})->run(inputs)[0]), 0);
}

}  // namespace
}  // namespace graphopt::test
