#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "tensor/elements.h"

// Reductions, scans, rankings and normalizations.

namespace graphopt::test {
namespace {

using testing::ElementsAre;

constexpr int64_t kLongestTail = 67;  // Past four vectors of 16 floats.
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

class RowKernel : public KernelTest {
 protected:
  static std::string graph_of(std::string_view type, const Shape& shape, std::string_view call) {
    return text("input %x: {}{} {} = {}", type, shape, call.starts_with("TopK") ? "%y, %i" : "%y", call);
  }

  static void expect_fast(std::string_view type, const Shape& shape, std::string_view call,
                          double scale = 1) {
    EXPECT_GE(check(graph_of(type, shape, call), scale), 1) << type << " " << call;
  }

  /// Floats from -1 to 1, of which one in `one_in` is drawn from `special`.
  Tensor sprinkled(ElementType type, const Shape& shape, std::initializer_list<double> special,
                   int64_t one_in) {
    std::vector<double> values = read_elements<double>(random_tensor(type, shape, random()));
    for (double& value : values) value = chance(one_in) ? one_of(special) : value;
    return make_tensor(type, shape, values);
  }

  /// Element by element, and with the same bits on one thread and on three.
  static void expect_as_reference(const Tensor& x, std::string_view call, double tolerance = 0) {
    const std::string source = graph_of(to_string(x.type()), x.shape(), call) +
                               (call.starts_with("TopK") ? " output %y output %i" : " output %y");
    SCOPED_TRACE(source);
    const ir::Graph graph = parse_graph(source);
    const std::vector<Tensor> expected = reference_results(graph, {{"x", x}});
    const std::vector<Tensor> alone = compile(graph, {.threads = 1})->run({{"x", x}});
    const std::vector<Tensor> shared = compile(graph, {.threads = 3})->run({{"x", x}});
    for (size_t output = 0; output < expected.size(); ++output) {
      EXPECT_TRUE(identical(alone[output], shared[output]));
      const auto found = read_elements<double>(alone[output]);
      const auto wanted = read_elements<double>(expected[output]);
      for (size_t i = 0; i < wanted.size(); ++i) {
        if (found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]))) continue;
        ASSERT_TRUE(std::isfinite(wanted[i])) << found[i] << " at " << i;
        ASSERT_NEAR(found[i], wanted[i], tolerance * std::max(std::abs(wanted[i]), 1.0)) << i;
      }
    }
  }

  static std::vector<std::string> steps_of(std::string_view source) {
    const ir::Graph graph = parse_graph(source);
    const auto program = compile(graph, {.threads = 2});
    EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
    std::vector<std::string> steps;
    for (const StepReport& step : program->inspect().steps) steps.push_back(step.op);
    return steps;
  }
};

TEST_F(RowKernel, EveryTailLength) {
  on_each_instruction_set([&] {
    for (int64_t length = 1; length <= kLongestTail; ++length) {
      const char* any = one_of({"float32", "float64", "int32", "int64"});
      const char* real = one_of({"float32", "float64"});
      for (const int axis : {0, 1}) {
        const Shape shape{between(2, 9), length};
        expect_fast(
            any, shape,
            text("Reduce{}(%x, int64[1]{{{}}})", one_of({"Sum", "Mean", "Prod", "Min", "Max"}), axis));
        expect_fast(any, shape,
                    text("Cum{}(%x, int64[]{{{}}}) {{exclusive={}, reverse={}}}", one_of({"Sum", "Prod"}),
                         axis, between(0, 1), between(0, 1)));
        expect_fast(
            any, shape,
            text("Arg{}(%x) {{axis={}, select_last_index={}}}", one_of({"Min", "Max"}), axis, between(0, 1)));
        expect_fast(any, shape,
                    text("TopK(%x, int64[1]{{{}}}) {{axis={}, largest={}}}", between(1, shape[axis]), axis,
                         between(0, 1)));
        expect_fast(real, shape,
                    text("{}(%x) {{axis={}}}", one_of({"Softmax", "LogSoftmax", "Hardmax"}), axis), 5);
        expect_fast("float32", shape,
                    text(R"(MapReduce(%x, float32[]{{0.25}}) {{map="{}", axes=[{}]}})",
                         one_of({"abs", "square", "exp"}), axis));
      }
    }
  });
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(RowKernel, ReducesEverySetOfAxes) {
  constexpr int kRank = 5;
  for (int set = 0; set < 1 << kRank; ++set) {
    const Shape shape = list_of(kRank, 1, 5);
    Shape axes;
    Shape kept = shape;
    for (int axis = 0; axis < kRank; ++axis) {
      if ((set >> axis & 1) == 0) continue;
      axes.push_back(axis);
      kept[axis] = 1;
    }
    for (const char* op : {"Sum", "Mean", "Max"}) {
      expect_fast(one_of({"float32", "float64", "int32", "int64"}), shape,
                  text("Reduce{}(%x, int64[{}]{{{}}}) {{keepdims={}, noop_with_empty_axes=1}}", op,
                       axes.size(), join(axes, ","), between(0, 1)));
    }
    kept[between(0, kRank - 1)] = 1;
    if (set > 0)
      expect_fast("float32", shape, text("MapReduce(%x, float32{}{{...}}) {{axes={}, mean=1}}", kept, axes));
  }
  EXPECT_EQ(check("input %x: float32[2,32,9,11] %y = GlobalMaxPool(%x)"), kAllLayouts);
}

TEST_F(RowKernel, NarrowAndUnsignedTypes) {
  on_each_instruction_set([&] {
    for (const int axis : {0, 1}) {
      const Shape shape{between(9, 20), between(260, 330)};
      for (const char* type : {"bool", "int8", "uint8"})
        expect_fast(type, shape, text("Reduce{}(%x, int64[1]{{{}}})", one_of({"Min", "Max"}), axis), 15);
      for (const char* type : {"int8", "uint8", "int16", "uint16", "uint32", "uint64"})
        expect_fast(type, shape, text("TopK(%x, int64[1]{{3}}) {{axis={}, largest={}}}", axis, between(0, 1)),
                    0x1p29 - 1);
      expect_fast("uint32", shape, text("ReduceSum(%x, int64[1]{{{}}})", axis), 0x1p28);
      expect_fast("int32", shape, text("ReduceMean(%x, int64[1]{{{}}})", axis), 0x1p27);
    }
  });
}

TEST_F(RowKernel, RanksTiesZerosAndNanAsTheReferenceDoes) {
  for (const ElementType type : {ElementType::Float32, ElementType::Float64}) {
    for (const Shape& shape : {Shape{20, 7}, Shape{3, 700}, Shape{2, 40, 19}}) {
      const Tensor x = sprinkled(type, shape, {kNan, -kNan, kInfinity, -kInfinity, 0.0, -0.0, 1e-42, -1e-42},
                                 one_of({1, 3, 30}));
      for (const int flag : {0, 1}) {
        for (const int64_t k : {int64_t{1}, int64_t{5}, shape[1] / 5 + 1, shape[1]})
          expect_as_reference(x, text("TopK(%x, int64[1]{{{}}}) {{axis=1, largest={}}}", k, flag));
        for (const char* op : {"ArgMax", "ArgMin"})
          expect_as_reference(x, text("{}(%x) {{axis=1, select_last_index={}}}", op, flag));
      }
      expect_as_reference(x, "Hardmax(%x) {axis=1}");
    }
  }
}

TEST_F(RowKernel, OneWildElementSpoilsOnlyItsRow) {
  for (const ElementType type : {ElementType::Float32, ElementType::Float64}) {
    const Tensor x = sprinkled(type, {45, 37}, {kNan, kInfinity, -kInfinity, 0.0, 1e-42}, 40);
    for (const int axis : {0, 1}) {
      for (const char* op : {"Min", "Max"})
        expect_as_reference(x, text("Reduce{}(%x, int64[1]{{{}}})", op, axis));
      for (const char* op : {"Sum", "Prod"}) {
        expect_as_reference(x, text("Reduce{}(%x, int64[1]{{{}}})", op, axis), kLayerTolerance);
        expect_as_reference(x, text("Cum{}(%x, int64[]{{{}}})", op, axis), kLayerTolerance);
      }
      for (const char* op : {"Softmax", "LogSoftmax"})
        expect_as_reference(x, text("{}(%x) {{axis={}}}", op, axis), kLayerTolerance);
    }
    expect_as_reference(x.reshaped({5, 9, 37}), text("GroupNorm(%x, {}[]{{2}}) {{groups=9}}", x.type()),
                        kLayerTolerance);
  }
}

TEST_F(RowKernel, CutsLongRowsIntoSegments) {
  for (const Shape& shape : {Shape{1, 131'101}, Shape{1, 14'611, 9}}) {
    const Tensor x = sprinkled(ElementType::Float32, shape, {1, -1}, 3000);
    for (const char* call : {"TopK(%x, int64[1]{300}) {axis=1}", "ArgMin(%x) {axis=1, select_last_index=1}",
                             "ReduceMax(%x, int64[1]{1})"})
      expect_as_reference(x, call);
    for (const char* call : {"ReduceMean(%x, int64[1]{1})", "CumSum(%x, int64[]{1})",
                             "CumSum(%x, int64[]{1}) {exclusive=1, reverse=1}"})
      expect_as_reference(x, call, 1e-6);
  }
  expect_fast("float32", {70, 1100}, "LogSoftmax(%x) {axis=0}");
  expect_fast("float32", {70, 1100}, "ReduceSum(%x, int64[1]{0})");
}

TEST_F(RowKernel, AProductSurvivesALaneThatOverflows) {
  std::vector<double> factors(256, 0x1p100);
  for (size_t i = 1; i < factors.size(); i += 2) factors[i] = 0x1p-100;
  expect_as_reference(make_tensor(ElementType::Float32, {256}, factors), "ReduceProd(%x)");
}

TEST_F(RowKernel, ARunMayGiveTheAxisAndK) {
  const ir::Graph graph = parse_graph(R"(
    input %x: float32[4,30]  input %axis: int32[]  input %k: int64[1]
    %s = CumSum(%x, %axis)  %y, %i = TopK(%s, %k)  output %y  output %i)");
  const auto program = compile(graph, {});
  const auto inputs = [&](double axis, int64_t k) {
    return NamedTensors{{"x", random_tensor(ElementType::Float32, {4, 30}, random())},
                        {"axis", make_scalar(ElementType::Int32, axis)},
                        {"k", make_list({k})}};
  };
  for (const int64_t k : {7, 0, 1, 30, 9})
    EXPECT_EQ(disagreement(*program, graph, inputs(k % 2 == 0 ? 0 : -1, k)), "");
  EXPECT_THAT([&] { program->run(inputs(2, 3)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("axis 2 is out of range")));
}

TEST_F(RowKernel, LayerNormInEveryForm) {
  on_each_instruction_set([&] {
    for (const char* type : {"float32", "float64"}) {
      for (const char* scale : {"[3,5,19]", "[3,1,1]", "[5,1]", "[2,3,1,19]"}) {
        EXPECT_EQ(check(text("input %x: {0}[2,3,5,19] input %s: {0}{1} %y, %m, %d = LayerNormalization(%x, "
                             "%s, {0}[19]{{...}}) {{axis=1}}",
                             type, scale)),
                  1);
        expect_fast(type, {2, 3, 5, 19}, text("RMSNormalization(%x, {}{}{{...}}) {{axis=2}}", type, scale));
      }
    }
  });
}

TEST_F(RowKernel, BatchNormWithComputedStatistics) {
  const auto layouts = [](std::string_view type, const Shape& shape) {
    return check(
        text("input %x: {0}{1} input %c: {0}[16] %y = BatchNormalization(%x, %c, %c, %c, %c) {{epsilon=2}}",
             type, shape));
  };
  on_each_instruction_set([&] {
    EXPECT_EQ(layouts("float32", {3, 16, 5, between(1, 9)}), kAllLayouts);
    EXPECT_EQ(layouts("float32", {7, 16}), 1);
    EXPECT_EQ(layouts("float64", {2, 16, 21}), 1);
  });
}

TEST_F(RowKernel, LrnOverWholeTilesAndARest) {
  on_each_instruction_set([&] { expect_fast("float32", {2, 40, 13, 21}, "LRN(%x) {size=5, alpha=0.5}"); });
}

TEST_F(RowKernel, GroupNormInEveryLayout) {
  on_each_instruction_set([&] {
    for (const int64_t groups : {1, 4, 16, 48}) {
      const Shape shape{between(1, 3), 48, 3, between(1, 7)};
      for (const char* epilogue :
           {"", "-> Mul(_, float32[48,1,1]{...}) -> Add(float32[48,1,1]{...}, _) -> QuickGelu(_)",
            "-> Relu(_) -> Mul(_, float32[48,1,1]{...})"}) {
        EXPECT_EQ(
            check(graph_of("float32", shape,
                           text("GroupNorm(%x, float32[{0}]{{...}}, float32[{0}]{{...}}) {{groups={0}}} {1}",
                                groups, epilogue))),
            kAllLayouts);
      }
    }
  });
  EXPECT_EQ(check("input %x: float32[1,16,47,49] %y = GroupNorm(%x, float32[]{2}) {groups=2} -> Relu(_)"),
            kAllLayouts);
}

TEST_F(RowKernel, GroupNormKeepsWholeNumbersAndTheVarianceOfDistantValues) {
  std::vector<double> values(64);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i % 2 == 0 ? 10'041 : 9'959;
  const Tensor x = make_tensor(ElementType::Float32, {1, 4, 4, 4}, values);
  const auto program = compile(parse_graph(R"(
    input %x: float32[1,4,4,4]  %n = GroupNorm(%x, float32[]{1}) {groups=2, epsilon=0}  %y = Floor(%n)  output %y)"),
                               {});
  for (double& value : values) value = (value - 10'000) / 41;
  EXPECT_EQ(read_elements<double>(program->run({{"x", x}})[0]), values);
}

TEST_F(RowKernel, AnExportedGroupNormStaysInTheConvolutionsLayout) {
  const std::string front =
      "input %x: float32[1,32,12,12]  %a = Conv(%x, float32[32,32,3,3]{...}) {pads=[1,1,1,1]}";
  const std::string back = "%r = Relu(%n)  %y = Conv(%r, float32[32,32,3,3]{...})  output %y";
  EXPECT_THAT(steps_of(front + R"(
      %g = Reshape(%a, int64[3]{0,4,-1})
      %l = LayerNormalization(%g, float32[4,1]{1,1,1,1}, float32[4,1]{0,0,0,0}) {axis=2}
      %s = Shape(%a)  %b = Reshape(%l, %s)
      %m = Mul(%b, float32[32,1,1]{...})  %n = Add(%m, float32[32,1,1]{...}) )" +
                       back),
              ElementsAre("Reorder", "Conv", "GroupNorm+Mul+Add+Relu", "Conv", "Reorder"));
  EXPECT_THAT(
      steps_of(front + " %n = LayerNormalization(%a, float32[32,1,1]{...}, float32[32,1,1]{...}) {axis=2} " +
               back),
      ElementsAre("Reorder", "Conv", "GroupNorm+Relu", "Conv", "Reorder"));
}

}  // namespace
}  // namespace graphopt::test
