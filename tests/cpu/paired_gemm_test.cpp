#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <random>

#include "common/numbers.h"
#include "cpu/kernel_check.h"
#include "ir/print.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

using testing::Contains;
using testing::Field;

constexpr int64_t kRows = 23;
constexpr int64_t kDepth = 400;
constexpr int64_t kColumns = 40;

/// Changes a normal number, given its row and its column.
using Shaping = std::function<double(double, int64_t, int64_t)>;

double unchanged(double number, int64_t /*row*/, int64_t /*column*/) { return number; }

class PairedGemm : public KernelTest, public testing::WithParamInterface<const cpu::KernelDef*> {
 protected:
  static std::string algorithm() { return std::string(GetParam()->algorithm); }

  Tensor matrix(int64_t rows, int64_t columns, const Shaping& shaping) {
    std::vector<double> numbers(rows * columns);
    for (int64_t i = 0; i < rows * columns; ++i)
      numbers[i] = shaping(normal_(random_), i / columns, i % columns);
    return make_tensor(ElementType::Float32, {rows, columns}, numbers);
  }

  struct Product {
    std::vector<double> actual;
    std::vector<double> expected;
    std::string kernel;

    /// Over those columns of each row. A row of zeros must be exact.
    double worst_row_error(int64_t first = 0, int64_t end = kColumns) const {
      double worst = 0;
      for (int64_t row = 0; row < kRows; ++row) {
        double error = 0;
        double size = 0;
        for (int64_t i = row * kColumns + first; i < row * kColumns + end; ++i) {
          error = std::hypot(error, actual[i] - expected[i]);
          size = std::hypot(size, expected[i]);
        }
        if (error != 0) worst = std::max(worst, std::isnan(error) ? INFINITY : error / size);
      }
      return worst;
    }
  };

  Product multiply(const Shaping& of_a, const Shaping& of_b) {
    const ir::Graph graph = parse_graph(text("input %x: float32[{},{}] %y = MatMul(%x, {}) output %y", kRows,
                                             kDepth, ir::tensor_literal(matrix(kDepth, kColumns, of_b))));
    const NamedTensors inputs{{"x", matrix(kRows, kDepth, of_a)}};
    const auto program = compile(graph, {.threads = 1, .forced_algorithm = algorithm()});
    return {read_elements<double>(program->run(inputs)[0]),
            read_elements<double>(reference_results(graph, inputs)[0]),
            program->inspect().steps.at(0).kernel};
  }

 private:
  Random random_{3};
  std::normal_distribution<double> normal_;
};

TEST_P(PairedGemm, OverRandomSizesAndEpilogues) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 12; ++trial) {
      const char* epilogue =
          one_of({"", " -> Relu(_)", " -> Add(%r, _) -> Relu(_)", " -> Gelu(_) -> Add(_, %r)"});
      EXPECT_EQ(
          check(*GetParam(), text("input %x: float32[2,{0},{1}] input %r: float32[2,{0},{2}] %y = "
                                  "MatMul(%x, float32[{1},{2}]{{...}}) -> Add(_, float32[{2}]{{...}}){3}",
                                  between(1, 37), 16 * between(4, 52), between(1, 70), epilogue)),
          1);
      const int64_t side = one_of({1, 3});
      EXPECT_GE(check(*GetParam(),
                      text("input %x: float32[{0},{1},{2},7] input %r: float32[{0},{3},{2},7] %y = "
                           "Conv(%x, float32[{3},{1},{4},{4}]{{...}}, float32[{3}]{{...}}) {{pads={5}}}{6}",
                           between(1, 2), side == 1 ? 80 : 16, between(1, 9), one_of({5, 16, 35}), side,
                           Shape(4, side / 2), epilogue)),
                1);
    }
  });
  EXPECT_GE(checks_with_free_sizes, 12);
}

TEST_P(PairedGemm, OverManyBandsAndGroupsOfPanels) {
  EXPECT_EQ(check(*GetParam(), "input %x: float32[9,72] %y = MatMul(%x, float32[72,9]{...})"),
            GetParam() == &cpu::kPairedGemm);
  for (const char* source :
       {"input %x: float32[1,16,41,50] %y = Conv(%x, float32[9,16,3,3]{...}) {pads=[1,0,1,2], strides=[1,2]}",
        "input %x: float32[1,16,900] %y = Conv(%x, float32[9,16,5]{...}) {pads=[2,2]}",
        "input %x: float32[90,1040] %y = Gemm(%x, float32[70,1040]{...}) {transB=1}"})
    EXPECT_GE(check(*GetParam(), source), 1) << source;
}

TEST_P(PairedGemm, KeepsEachRowsPrecision) {
  const auto every = [](int64_t period, double factor, bool by_row) -> Shaping {
    return [=](double x, int64_t row, int64_t column) {
      return (by_row ? row : column) % period == 1 ? x * factor : x;
    };
  };
  const std::vector<std::pair<Shaping, Shaping>> cases{
      {unchanged, unchanged},
      {[](double x, int64_t row, int64_t) { return x * std::pow(10, 2.5 * static_cast<double>(row - 11)); },
       unchanged},
      {every(3, 0, true), every(5, 0, false)},
      {every(50, 100, false), unchanged},
      {every(20, 1e4, false), every(20, 1e-4, true)},
      {every(7, 1e30, false), every(7, 0, true)},
      {[](double x, int64_t, int64_t) { return std::max(x - 1.5, 0.0); }, every(40, 30, true)},
      {[](double x, int64_t, int64_t) { return std::max(x - 2, 0.0); }, unchanged},
      {[](double x, int64_t, int64_t) { return x + 3; }, unchanged},
  };
  on_each_instruction_set([&] {
    for (size_t i = 0; i < cases.size(); ++i) {
      const Product product = multiply(cases[i].first, cases[i].second);
      EXPECT_EQ(product.kernel, "vector:" + algorithm()) << i;
      EXPECT_LE(product.worst_row_error(), 4e-6) << i;
    }
    const Product uneven = multiply(
        unchanged, [](double x, int64_t, int64_t column) { return column < 20 ? x * 1e-20 : x * 1e10; });
    EXPECT_EQ(uneven.kernel, "vector:" + algorithm());
    EXPECT_LE(std::max(uneven.worst_row_error(0, 20), uneven.worst_row_error(20, 40)), 4e-6);
  });
}

TEST_P(PairedGemm, AWildInputSparesTheColumnsThatIgnoreIt) {
  const auto wild_in = [](int64_t count) -> Shaping {
    return [=](double x, int64_t, int64_t column) { return column < count ? 1e8 : x; };
  };
  const auto ignoring = [](int64_t count) -> Shaping {
    return [=](double x, int64_t row, int64_t column) { return row < count && column < 20 ? 0 : x; };
  };
  on_each_instruction_set([&] {
    for (const int64_t count : {1, 2, 3, 4, 7, 100})
      EXPECT_LE(multiply(wild_in(count), ignoring(count)).worst_row_error(0, 20), 4e-6) << count;
  });
}

TEST_P(PairedGemm, KeepsInfinitiesAndNaNInTheirRows) {
  on_each_instruction_set([&] {
    for (const double wild : {INFINITY, -INFINITY, NAN}) {
      const Product product = multiply(
          [=](double x, int64_t row, int64_t column) { return row == 5 && column == 201 ? wild : x; },
          unchanged);
      for (size_t i = 0; i < product.actual.size(); ++i) {
        if (std::isfinite(product.expected[i])) {
          ASSERT_NEAR(product.actual[i], product.expected[i], 1e-3);
        } else {
          ASSERT_THAT(product.actual[i], testing::NanSensitiveDoubleEq(product.expected[i]));
        }
      }
      EXPECT_EQ(multiply(unchanged,
                         [=](double x, int64_t row, int64_t column) { return row + column == 0 ? wild : x; })
                    .kernel,
                "vector:lowering");
    }
  });
}

TEST_P(PairedGemm, WritesASplitsPartsAndLeavesFewRowsToASimplerKernel) {
  const ir::Graph graph = parse_graph(R"(input %x: float32[S,64]  %all = MatMul(%x, float32[64,61]{...})
      %a, %b = Split(%all, int64[2]{21,40}) {axis=1}  output %a  output %b)");
  const auto program = compile(graph, {.threads = 2, .forced_algorithm = algorithm()});
  for (const auto& [rows, kernel] : {std::pair<int, std::string>{3, "vector:lowering"},
                                     {50, "vector:paired"},
                                     {130, "vector:" + algorithm()}}) {
    EXPECT_EQ(disagreement(*program, graph, random_inputs(graph, {{"S", rows}})), "");
    EXPECT_THAT(program->inspect({{"x", {rows, 64}}}).steps, Contains(Field(&StepReport::kernel, kernel)));
  }
}

INSTANTIATE_TEST_SUITE_P(, PairedGemm, testing::Values(&cpu::kPairedGemm, &cpu::kStrassen),
                         [](const auto& test) { return std::string(test.param->algorithm); });

}  // namespace
}  // namespace graphopt::test
