#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "cpu/microkernels/common/transpose.h"
#include "target/tasks.h"

namespace graphopt::test {
namespace {

using ir::Layout;
using MovementKernel = KernelTest;

template <class T>
void expect_transposed(int64_t rows, int64_t columns, int64_t gap) {
  std::vector<T> from(columns * (rows + gap));
  std::iota(from.begin(), from.end(), T{1});
  std::vector<T> expected(rows * (columns + gap));
  for (int64_t i = 0; i < rows * columns; ++i)
    expected[i / columns * (columns + gap) + i % columns] = from[i % columns * (rows + gap) + i / columns];
  std::vector<T> to(expected.size());
  cpu::transpose({from.data(), rows + gap, to.data(), columns + gap, rows, columns}, sizeof(T));
  EXPECT_EQ(to, expected) << rows << " by " << columns;
}

TEST_F(MovementKernel, TranspositionOfEveryWidthAndTail) {
  on_each_instruction_set([] {
    constexpr std::array kSides{1, 2, 3, 4, 7, 9, 17, 35};
    for (const int64_t rows : kSides) {
      for (const int64_t columns : kSides) {
        for (const int64_t gap : {0, 1}) {
          expect_transposed<uint8_t>(rows, columns, gap);
          expect_transposed<uint16_t>(rows, columns, gap);
          expect_transposed<uint32_t>(rows, columns, gap);
        }
      }
    }
    expect_transposed<uint32_t>(9, 512, 0);  // Its rows share a cache set.
    expect_transposed<uint32_t>(9, 509, 3);
  });
}

/// Reorders from one layout into each that can follow it.
template <Layout kFrom>
cpu::KernelDef reorder_from() {
  return {.offer = [](const ir::Node& node, Layout to,
                      const cpu::KernelContext& /*context*/) -> std::optional<target::LayoutOffer> {
            const bool is_float = node.output()->type().element() == ElementType::Float32;
            if (to == kFrom || (block_size(to) > 1 && (block_size(kFrom) > 1 || !is_float)))
              return std::nullopt;
            return target::LayoutOffer{{kFrom}, {to}};
          },
          .make = cpu::kReorder.make,
          .takes_free_sizes = true};
}

TEST_F(MovementKernel, ReorderBetweenLayoutsWithZerosInPaddedBlocks) {
  for (const char* shape :
       {"[2,1,5]", "[1,3,17,17]", "[2,16,1,1]", "[2,21,3,5]", "[1,32,2,3,13]", "[1,77,35]"}) {
    const std::string source = text("input %x: float32{} %y = Reorder(%x)", shape);
    EXPECT_EQ(check(reorder_from<Layout::Plain>(), source), 3);
    EXPECT_EQ(check(reorder_from<Layout::ChannelsLast>(), source), 3);
    EXPECT_EQ(check(reorder_from<Layout::Blocked8>(), source), 2);
    EXPECT_EQ(check(reorder_from<Layout::Blocked16>(), source), 2);
  }
  for (const char* type : {"uint8[1,3,9,11]", "int8[2,37,5,7]", "bfloat16[2,19,5,7]"}) {
    const std::string source = text("input %x: {} %y = Reorder(%x)", type);
    EXPECT_EQ(check(reorder_from<Layout::Plain>(), source), 1);
    EXPECT_EQ(check(reorder_from<Layout::ChannelsLast>(), source), 1);
  }
  EXPECT_GT(checks_with_free_sizes, 100);
}

TEST_F(MovementKernel, TransposeOfRandomShapes) {
  for (int trial = 0; trial < 40; ++trial) {
    Shape shape = list_of(between(1, 5), 1, 4);
    shape[between(0, std::ssize(shape) - 1)] = between(30, 70);
    Shape order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    for (int64_t i = std::ssize(order); i-- > 1;) std::swap(order[i], order[between(0, i)]);
    EXPECT_GE(check(text("input %x: {}{} %y = Transpose(%x) {{perm={}}}",
                         one_of({"float32", "uint8", "float16", "int64"}), shape, order)),
              1);
  }
  EXPECT_EQ(check("input %x: float32[131,75] %y = Transpose(%x)"), 1);
  EXPECT_GT(checks_with_free_sizes, 40);
}

TEST_F(MovementKernel, SlicesOfRandomBoundsAndSteps) {
  for (int trial = 0; trial < 50; ++trial) {
    const Shape shape{between(1, 3), between(2, 5), between(33, 50)};
    Shape starts;
    Shape ends;
    Shape steps;
    for (const int64_t size : shape) {
      const int64_t step = one_of<int64_t>({1, 1, 1, 1, 1, 2, -1, -3, INT64_MAX});
      const int64_t near = chance(2) ? 0 : between(0, std::min<int64_t>(size - 1, 2));
      starts.push_back(step > 0 ? near : -1 - near);
      ends.push_back(step > 0 ? one_of({INT64_MAX, size}) : INT64_MIN);
      steps.push_back(step);
    }
    EXPECT_GE(check(text(
                  "input %x: {}{} %y = Slice(%x, int64[3]{{{}}}, int64[3]{{{}}}, none, int64[3]{{{}}})",
                  one_of({"float32", "int64"}), shape, join(starts, ","), join(ends, ","), join(steps, ","))),
              1);
  }
  EXPECT_GT(checks_with_free_sizes, 50);
  EXPECT_GT(checked_windows, 50);
}

TEST_F(MovementKernel, WindowsNeedLongRowsOfNeighbours) {
  const auto has_windows = [](const char* node) {
    checked_windows = 0;
    EXPECT_GE(check(cpu::kIndexMap, text("input %x: float32[2,3,5,96] {}", node)), 1);
    return checked_windows > 0;
  };
  EXPECT_TRUE(has_windows("%a, %b, %c = Split(%x, int64[3]{32,32,32}) {axis=3}"));
  EXPECT_TRUE(has_windows("%y = Transpose(%x) {perm=[0,2,1,3]}"));
  EXPECT_TRUE(has_windows("%y = Slice(%x, int64[1]{1}, int64[1]{5}, int64[1]{2}, int64[1]{2})"));
  EXPECT_FALSE(has_windows("%a, %b = Split(%x, int64[2]{92,4}) {axis=3}"));
  EXPECT_FALSE(has_windows("%y = Transpose(%x) {perm=[0,1,3,2]}"));
  EXPECT_FALSE(has_windows("%y = Slice(%x, int64[1]{0}, int64[1]{96}, int64[1]{3}, int64[1]{2})"));
  EXPECT_FALSE(has_windows("%y = Slice(%x, int64[1]{4}, int64[1]{0}, int64[1]{2}, int64[1]{-1})"));
}

TEST_F(MovementKernel, PadInEveryModeWithCrops) {
  for (int trial = 0; trial < 40; ++trial) {
    const Shape shape{between(1, 2), one_of({3, 16}), between(3, 5), between(3, 9)};
    Shape pads = list_of(8, -1, 4);
    pads[0] = pads[4] = 0;
    if (!chance(4)) pads[1] = pads[5] = 0;
    EXPECT_GE(
        check(text(R"(input %x: float32{} input %v: float32[] %y = Pad(%x, int64[8]{{{}}}{}) {{mode="{}"}})",
                   shape, join(pads, ","), one_of({"", ", %v"}),
                   one_of({"constant", "reflect", "edge", "wrap"}))),
        2);
  }
  EXPECT_EQ(check("input %x: int16[4,3] %y = Pad(%x, int64[4]{-4,0,2,1}, int16[]{7})"), 1);
  EXPECT_EQ(check(R"(input %x: float32[20000] %y = Pad(%x, int64[2]{200,300}) {mode="reflect"})"), 1);
  EXPECT_EQ(check(R"(input %x: float32[1,32,3] %y = Pad(%x, int64[6]{0,16,0,0,16,0}) {mode="wrap"})"),
            kAllLayouts);
  EXPECT_GT(checks_with_free_sizes, 80);
}

TEST_F(MovementKernel, NearestResizeInEveryMode) {
  for (const char* coordinates : {"half_pixel", "asymmetric", "align_corners", "tf_half_pixel_for_nn"}) {
    for (const char* rounding : {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}) {
      EXPECT_EQ(check(text(R"(input %x: float32[1,16,2,3] %y = Resize(%x, none, float32[4]{{1,1,{},{}}})
                                {{coordinate_transformation_mode="{}", nearest_mode="{}"}})",
                           one_of({1.0, 2.0, 0.5}), one_of({2.0, 3.0, 1.7}), coordinates, rounding)),
                kAllLayouts);
    }
  }
  EXPECT_GE(checks_with_free_sizes, 16 * kAllLayouts);
}

TEST_F(MovementKernel, RepeatsOfEveryWidth) {
  for (const char* type : {"bool", "float16", "float32", "int64"}) {
    for (const char* node :
         {"Expand(%x, int64[4]{2,5,1,2})", "Expand(%x, int64[3]{1,1,5})", "Expand(%x, int64[3]{1,1,70})",
          "Tile(%x, int64[3]{2,3,4})", "Tile(%x, int64[3]{1,1,1})"})
      EXPECT_GE(check(text("input %x: {}[1,9,1] %y = {}", type, node)), 1);
  }
  EXPECT_GE(checks_with_free_sizes, 20);
}

TEST_F(MovementKernel, GatherWithConstantIndices) {
  for (const char* indices : {"int64[]{0}", "int64[]{-1}", "int32[]{4}", "int64[3]{4,2,0}", "int64[2]{1,1}",
                              "int64[2,2]{0,3,1,-1}"}) {
    for (int axis = 1; axis < 3; ++axis)
      EXPECT_GE(check(text("input %x: float32[1,5,7] %y = Gather(%x, {}) {{axis={}}}", indices, axis)), 1);
  }
  EXPECT_GE(checks_with_free_sizes, 12);
}

TEST_F(MovementKernel, GathersAndScattersWithIndicesOfTheRun) {
  for (const char* type : {"uint8", "float32", "int64"}) {
    for (const char* rest :
         {"int32[2,3] %y = Gather(%x, %i) {axis=1}", "int64[5] %y = Gather(%x, %i) {axis=-1}",
          "int64[2,4,3] %y = GatherElements(%x, %i) {axis=1}",
          "int32[9,10,2] %y = GatherElements(%x, %i) {axis=-1}", "int64[4,5,2] %y = GatherND(%x, %i)",
          "int64[9,2,2] %y = GatherND(%x, %i) {batch_dims=1}"})
      EXPECT_EQ(check(text("input %x: {}[9,10,11] input %i: {}", type, rest)), 1);
    EXPECT_EQ(
        check(
            text("input %x: {0}[9,10,3] input %i: int64[60,2] input %u: {0}[60,3] %y = ScatterND(%x, %i, %u)",
                 type)),
        1);
  }
  EXPECT_GE(checks_with_free_sizes, 21);
}

TEST_F(MovementKernel, FillsRangesAndTriangles) {
  for (const char* node :
       {"ConstantOfShape(int64[2]{3,9001})", "ConstantOfShape(int64[1]{5}) {value=int64[1]{-3}}",
        "ConstantOfShape(int64[0]{}) {value=bool[1]{1}}", "Range(int64[]{9}, int64[]{-9000}, int64[]{-2})",
        "Range(int32[]{-3}, int32[]{11}, int32[]{3})", "Range(float32[]{0.1}, float32[]{9}, float32[]{0.3})"})
    EXPECT_EQ(check(text("%y = {}", node)), 1);
  for (const char* diagonal : {"", ", %k", ", int64[]{-2}", ", int64[]{9223372036854775807}"}) {
    for (int upper = 0; upper < 2; ++upper)
      EXPECT_EQ(check(text("input %x: int16[2,5,7] input %k: int64[] %y = Trilu(%x{}) {{upper={}}}", diagonal,
                           upper)),
                1);
  }
  EXPECT_GE(checks_with_free_sizes, 8);
}

TEST_F(MovementKernel, InterleaveWithCropsAndGroups) {
  for (int trial = 0; trial < 20; ++trial) {
    const auto spatial = one_of<size_t>({1, 2, 2, 3});
    const Shape factors = list_of(spatial, 1, spatial == 1 ? 9 : 2);
    const int64_t group = between(1, 2);
    const int64_t channels = one_of({3, 16});
    Shape shape = list_of(spatial, 3, spatial == 1 ? 12 : 4);
    shape.insert(shape.begin(), {between(1, 2), std::accumulate(factors.begin(), factors.end(),
                                                                group * channels, std::multiplies())});
    EXPECT_EQ(check(text("input %x: float32{} %y = Interleave(%x) {{factors={}, crops={}, group={}}}", shape,
                         factors, list_of(2 * spatial, 0, 1), group)),
              channels == 16 ? kAllLayouts : 2);
  }
  EXPECT_GE(checks_with_free_sizes, 20);
}

TEST_F(MovementKernel, InterpolationAlongLongAxes) {
  for (const char* rest :
       {R"([1,2,7001] %y = Resize(%x, none, float32[3]{1,1,1.3}) {mode="linear"})",
        R"([1,1,9000] %y = Resize(%x, none, float32[3]{1,1,0.25}) {mode="cubic", antialias=1})",
        R"([1,1,2,900] %y = Resize(%x, none, float32[4]{1,1,1.5,10}) {mode="linear"})",
        R"([1,1,900,2] %y = Resize(%x, none, float32[4]{1,1,10,1}) {mode="linear"})"}) {
    const cpu::KernelDef plain_only{
        .offer =
            [](const ir::Node& node, Layout region, const cpu::KernelContext& context) {
              return region == Layout::Plain ? cpu::kResize.offer(node, region, context) : std::nullopt;
            },
        .make = cpu::kResize.make,
        .takes_free_sizes = true};
    EXPECT_EQ(check(plain_only, text("input %x: float32{}", rest)), 1);
  }
  EXPECT_GE(checks_with_free_sizes, 4);
}

// A table along any of these axes would take terabytes.
TEST_F(MovementKernel, BindingTakesNoMemoryForALongAxis) {
  for (const char* node :
       {"Slice(%x, int64[1]{3}, int64[1]{-3}, int64[1]{2}, int64[1]{2})", "Transpose(%x)",
        "Tile(%x, int64[3]{1,1,2})", "Expand(%x, int64[3]{3,1,1})",
        R"(Pad(%x, int64[6]{0,0,5,0,0,5}) {mode="reflect"})", "Resize(%x, none, float32[3]{1,1,2})",
        R"(Resize(%x, none, float32[3]{1,1,2}) {mode="linear"})"}) {
    const ir::Graph graph = parse_graph(text("input %x: float32[1,2,{}] %y = {}", int64_t{1} << 38, node));
    const ir::Node& only = graph.nodes().front();
    const cpu::KernelDef& definition =
        cpu::kResize.offer(only, Layout::Plain, {Workers()}) ? cpu::kResize : cpu::kIndexMap;
    const target::KernelPtr kernel = definition.make(only, {Workers(16)});
    const target::BoundKernel bound = kernel->bind(target::Operands(only)).value_or(target::BoundKernel());
    ASSERT_EQ(bound.phases.size(), 1) << node;
    EXPECT_LT(target::total_scratch_bytes(bound, 1), size_t{1} << 20) << node;
    EXPECT_LT(bound.phases[0].microseconds / static_cast<double>(bound.phases[0].tasks), 5000) << node;
  }
}

}  // namespace
}  // namespace graphopt::test
