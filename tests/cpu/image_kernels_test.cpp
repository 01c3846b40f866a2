#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "common/expectations.h"
#include "cpu/backend.h"
#include "cpu/kernel_check.h"
#include "target/self_sizing_kernel.h"
#include "tensor/elements.h"

// Sampling, separable filters and NonMaxSuppression.

namespace graphopt::test {
namespace {

class ImageKernel : public KernelTest {
 protected:
  Shape image_shape(int64_t batch, int64_t channels, size_t axes, int64_t least, int64_t most) {
    Shape shape = list_of(axes, least, most);
    shape.insert(shape.begin(), {batch, channels});
    return shape;
  }

  /// Replaces one element in `one_in` by an unusual number.
  void spoil(Tensor& tensor, int64_t one_in) {
    for (float& value : std::span(tensor.data<float>(), tensor.size())) {
      if (chance(one_in))
        value = one_of<float>(
            {NAN, INFINITY, -INFINITY, 0, -0.0F, 1, -1, std::numeric_limits<float>::denorm_min()});
    }
  }

  static void expect_elements(const ir::Graph& graph, const NamedTensors& inputs, double tolerance) {
    const std::vector<Tensor> expected = reference_results(graph, inputs);
    const std::vector<Tensor> actual = compile(graph, {.threads = 2})->run(inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_THAT(
          read_elements<double>(actual[i]),
          testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), read_elements<double>(expected[i])));
    }
  }

  /// With unusual numbers in all float inputs.
  void check_spoiled(const std::string& source, double tolerance) {
    SCOPED_TRACE(source);
    const ir::Graph graph = parse_graph(source);
    NamedTensors inputs = random_inputs(graph);
    for (auto& [name, tensor] : inputs) spoil(tensor, 12);
    expect_elements(graph, inputs, tolerance);
  }

  /// A constant of boxes, some of which leave an image of that side or have no area.
  std::string random_regions(int64_t count, int64_t side, bool have_images) {
    std::vector<double> numbers;
    for (int64_t i = 0; i < count; ++i) {
      if (have_images) numbers.push_back(static_cast<double>(between(0, 1)));
      for (const int64_t shift : {-side, -side, side, side})
        numbers.push_back(static_cast<double>(shift + between(0, 4 * side)) / 2);
    }
    return text("float32[{},{}]{{{}}}", count, have_images ? 5 : 4, join(numbers, ","));
  }
};

constexpr std::array kSampleModes{"nearest", "linear", "cubic"};
constexpr std::array kSamplePaddings{"zeros", "border", "reflection"};

TEST_F(ImageKernel, GridSampleInEveryMode) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 54; ++trial) {
      const size_t axes = 1 + trial / 18;
      const int64_t channels = one_of({1, 2, 3, 5, 16, 35});
      const Shape image = image_shape(between(1, 2), channels, axes, 1, axes == 3 ? 3 : 9);
      Shape grid(axes + 2, 1);
      grid[0] = image[0];
      grid[axes] = 1 + trial % 19;
      grid.back() = static_cast<int64_t>(axes);
      EXPECT_EQ(
          check(
              text(
                  R"(input %x: float32{} input %g: float32{} %y = GridSample(%x, %g) {{mode="{}", padding_mode="{}", align_corners={}}})",
                  image, grid, kSampleModes[trial % 3], kSamplePaddings[trial / 3 % 3], trial / 9 % 2),
              one_of({1.2, 4.0})),
          channels == 16 ? kAllLayouts : 2);
    }
  });
  EXPECT_GT(checks_with_free_sizes, 100);
}

TEST_F(ImageKernel, GridSampleOfManyPointsOrLongRows) {
  for (const char* shapes :
       {"[2,3,20,21] input %g: float32[2,25,27,2]", "[1,48,9,9] input %g: float32[1,19,29,2]",
        "[1,1,9,9] input %g: float32[1,30,30,2]", "[1,3,2,6000] input %g: float32[1,70,35,2]"})
    EXPECT_GE(check(text("input %x: float32{} %y = GridSample(%x, %g)", shapes)), 2);
}

TEST_F(ImageKernel, GridSampleOfUnusualPixelsAndPlaces) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 18; ++trial) {
      // A cubic filter far outside adds one pixel with weights of both signs, which is no fixed multiple of
      // infinity.
      const bool is_cubic = trial % 3 == 2;
      check_spoiled(
          text(
              R"({} input %g: float32[1,6,7,2] %y = GridSample(%x, %g) {{mode="{}", padding_mode="{}", align_corners={}}} output %y {})",
              is_cubic ? "%x = float32[1,3,5,4]{...}"
                       : text("input %x: float32[1,{},5,4]", one_of({1, 3, 8})),
              kSampleModes[trial % 3], kSamplePaddings[trial / 3 % 3], trial / 9,
              chance(2) ? "%w = Greater(%y, float32[]{9}) output %w" : ""),
          1e-5);
    }
  });
}

TEST_F(ImageKernel, SamplingKeepsAMaskWholeWhereExactnessDecides) {
  on_each_instruction_set([&] {
    for (const std::string& node :
         {std::string(R"(GridSample(%x, float32[2,9,9,2]{...}) {padding_mode="border"})"),
          text("RoiAlign(%x, {}, int64[3]{{0,1,0}}) {{output_height=7, output_width=3}}",
               random_regions(3, 7, false)),
          std::string(R"(Resize(%x, none, none, int64[4]{2,3,23,11}) {mode="cubic"})")}) {
      const ir::Graph graph =
          parse_graph(text("input %x: float32[2,3,7,7] %y = {} %z = Floor(%y) output %z", node));
      NamedTensors inputs = random_inputs(graph);
      Tensor& x = inputs[0].second;
      for (size_t i = 0; i < x.size(); ++i)
        x.data<float>()[i] = static_cast<float>(1 + i / 49);  // NOLINT(bugprone-integer-division)
      expect_elements(graph, inputs, 0);
    }
  });
}

TEST_F(ImageKernel, RegionsInEveryMode) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 24; ++trial) {
      const int64_t channels = one_of({1, 3, 7, 16, 33, 48});
      const Shape image = image_shape(2, channels, 2, 1, 12);
      const int64_t count = one_of({1, 1, 5});
      const std::string node =
          trial % 3 == 0
              ? text("MaxRoiPool(%x, {}) {{pooled_shape={}, spatial_scale=0.5}}",
                     random_regions(count, 12, true), list_of(2, 1, 4))
              : text(
                    R"(RoiAlign(%x, {}, {}[{}]{{{}}}) {{mode="{}", coordinate_transformation_mode="{}", output_height={}, output_width={}, sampling_ratio={}, spatial_scale=0.7}})",
                    random_regions(count, 8, false), one_of({"int32", "int64"}), count,
                    join(list_of(count, -1, 1), ","), trial % 3 == 1 ? "avg" : "max",
                    one_of({"half_pixel", "output_half_pixel"}), between(1, 4), between(1, 4), between(0, 2));
      EXPECT_EQ(check(text("input %x: float32{} %y = {}", image, node)),
                channels % 16 == 0 ? kAllLayouts : 2);
      if (trial < 6) check_spoiled(text("input %x: float32{} %y = {} output %y", image, node), 1e-5);
    }
  });
  EXPECT_GT(checks_with_free_sizes, 24);
}

TEST_F(ImageKernel, FewOrManyRegionsOnALargeImage) {
  for (const int64_t count : {1, 12}) {
    EXPECT_EQ(check(text("input %x: float32[2,16,40,50] %y = RoiAlign(%x, {}, int64[{}]{{{}}}) "
                         "{{output_height=7, output_width=7, sampling_ratio=2}}",
                         random_regions(count, 25, false), count, join(list_of(count, 0, 1), ","))),
              kAllLayouts);
  }
}

TEST_F(ImageKernel, BadRegionsAreRefused) {
  const ir::Graph graph = parse_graph(
      "input %x: float32[1,8,5,5] input %r: float32[1,4] input %i: int64[1] %y = RoiAlign(%x, %r, %i) output "
      "%y");
  const auto program = compile(graph, {});
  const auto run = [&](float corner, int64_t image) {
    NamedTensors inputs = random_inputs(graph);
    inputs[1].second.data<float>()[2] = corner;
    inputs[2].second.data<int64_t>()[0] = image;
    program->run(inputs);
  };
  EXPECT_THAT([&] { run(NAN, 0); }, fails_with(ErrorCode::InvalidInput, "a region reaches"));
  EXPECT_THAT([&] { run(3, 1); }, fails_with(ErrorCode::InvalidInput, "out of range"));
  EXPECT_NO_THROW(run(1e5, 0));
}

TEST_F(ImageKernel, AffineGrids) {
  for (const char* rest : {"[2,2,3] %y = AffineGrid(%t, int64[4]{2,3,5,300})",
                           "[1,2,3] %y = AffineGrid(%t, int64[4]{1,1,1,7}) {align_corners=1}",
                           "[2,3,4] %y = AffineGrid(%t, int64[5]{2,1,3,4,9}) {align_corners=1}"})
    EXPECT_EQ(check(text("input %t: float32{}", rest)), 1);
}

TEST_F(ImageKernel, PoolingOfAnyRankAndWindow) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 80; ++trial) {
      const auto axes = one_of<size_t>({1, 2, 2, 3});
      const int64_t channels = one_of({1, 3, 16});
      Shape image = image_shape(between(1, 2), channels, axes, 5, 6);
      image.back() = 5 + trial % (axes == 3 ? 4 : 40);
      const std::string window = text("kernel_shape={}, strides={}, dilations={}, pads={}, ceil_mode={}",
                                      list_of(axes, 1, 3), list_of(axes, 1, 3), list_of(axes, 1, 2),
                                      list_of(2 * axes, 0, one_of({0, 1, 3})), between(0, 1));
      const std::array nodes{text("%y = MaxPool(%x) {{{}}}", window),
                             text("%y = AveragePool(%x) {{{}, count_include_pad={}}}", window, between(0, 1)),
                             text("%y = LpPool(%x) {{{}, p={}}}", window, between(1, 4)),
                             text("%y, %i = MaxPool(%x) {{{}, storage_order={}}}", window, between(0, 1))};
      const std::string source = text("input %x: float32{} {}", image, nodes[trial % 4]);
      EXPECT_GE(check(source), trial % 4 == 3 ? 1 : channels == 16 ? kAllLayouts : 2);
      if (trial < 24) check_spoiled(source + (trial % 4 == 3 ? " output %y output %i" : " output %y"), 1e-5);
    }
  });
}

TEST_F(ImageKernel, PoolingOfUnusualSizesAndTypes) {
  for (const char* rest :
       {"float32[2,32,7,7] %y = AveragePool(%x) {kernel_shape=[60,60], strides=[60,60], ceil_mode=1, "
        "count_include_pad=1}",
        "float32[1,16,5,5] %y = AveragePool(%x) {kernel_shape=[2,2], strides=[2,2147483647]}",
        "float32[1,16,13,14] %y = MaxPool(%x) {kernel_shape=[13,13], pads=[6,6,6,6]}"})
    EXPECT_EQ(check(text("input %x: {}", rest)), kAllLayouts);
  for (const char* rest :
       {"float32[1,1,190,210] %y = AveragePool(%x) {kernel_shape=[3,2], strides=[1,3], pads=[1,1,1,1]}",
        "float32[1,1,130,150] %y, %i = MaxPool(%x) {kernel_shape=[3,2], strides=[2,2], pads=[1,1,1,1]}",
        "float32[1,18,2100] %y = AveragePool(%x) {kernel_shape=[5], strides=[3], pads=[2,2]}",
        "float32[1,18,1100] %y = LpPool(%x) {kernel_shape=[3], strides=[4]}",
        "float64[2,3,9,20] %y = AveragePool(%x) {kernel_shape=[3,3], pads=[1,1,1,1]}",
        "int8[1,3,4,5,6] %y = MaxPool(%x) {kernel_shape=[2,2,2]}"})
    EXPECT_GE(check(text("input %x: {}", rest)), 1);
}

TEST_F(ImageKernel, MaxPoolOfThreeAxesKeepsNaNAndInfinity) {
  const ir::Graph graph = parse_graph(
      "input %x: float32[2,16,4,5,6] %y = MaxPool(%x) {kernel_shape=[2,3,2], strides=[2,1,2], "
      "pads=[1,1,0,0,1,1]} output %y");
  NamedTensors inputs = random_inputs(graph);
  auto* x = inputs[0].second.data<float>();
  std::fill_n(x + 120, 120, -INFINITY);
  x[777] = NAN;
  expect_elements(graph, inputs, 0);
}

TEST_F(ImageKernel, ResizeOfAnyAxesAndType) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 72; ++trial) {
      const size_t rank = between(1, 5);
      Shape input = list_of(rank, 1, 4);
      input.back() = between(1, 20);
      Shape output = input;
      for (int64_t& size : output) size = chance(2) ? between(1, 2 * size) : size;
      output.back() = chance(4) ? input.back() : 1 + trial % 36;
      const char* mode = kSampleModes[trial % 3];
      const bool crops = chance(3);
      const char* type = one_of({"float32", "float32", "float32", "float64", "uint8", "int8"});
      std::vector<double> region;
      for (const int64_t tenths : list_of(2 * rank, -2, 12))
        region.push_back(static_cast<double>(tenths) / 10);
      const std::string source = text(
          R"(input %x: {}{} {} %y = Resize(%x, %r, none, int64[{}]{{{}}}) {{mode="{}", coordinate_transformation_mode="{}", antialias={}, exclude_outside={}, extrapolation_value=3}})",
          type, input,
          crops && chance(2) ? text("input %r: float32[{}]", 2 * rank)
                             : text("%r = float32[{}]{{{}}}", 2 * rank, join(region, ",")),
          rank, join(output, ","), mode,
          crops ? "tf_crop_and_resize"
                : one_of({"half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel"}),
          between(0, 1), between(0, 1));
      EXPECT_GE(check(source), 1);
      if (!crops && source.starts_with("input %x: float32") && trial < 30)
        check_spoiled(source + " output %y", 1e-5);
    }
  });
}

TEST_F(ImageKernel, NearestResizeOfRowsOfAnyLength) {
  on_each_instruction_set([] {
    for (const int width : {3, 8, 21}) {
      for (const char* scales : {"1,1,2,2", "1,2,3,2", "1,1,1,2.5", "2,1,0.5,0.4"})
        EXPECT_GE(check(text("input %x: float32[1,3,50,{}] %y = Resize(%x, none, float32[4]{{{}}})", width,
                             scales)),
                  1);
    }
  });
}

TEST_F(ImageKernel, ResizeInSeveralTiles) {
  for (
      const char* rest :
      {R"(float32[1,1,70,90] %y = Resize(%x, none, none, int64[4]{1,1,250,210}) {mode="cubic"})",
       R"(float32[1,1,70,90] %y = Resize(%x, none, none, int64[4]{1,1,250,210}))",
       R"(float32[1,1,250,210] %y = Resize(%x, none, none, int64[4]{1,1,70,90}) {mode="linear", antialias=1})",
       R"(uint8[1,120,110,3] %y = Resize(%x, none, none, int64[4]{1,90,75,3}) {mode="linear"})",
       R"(float32[1,18,700] %y = Resize(%x, none, none, int64[3]{1,18,2100}) {mode="linear"})",
       R"(float32[1,2,150,130] %y = Resize(%x, float32[8]{0,0,1.1,0.2,1,1,-0.1,0.9}, none, int64[4]{1,2,200,190}) {mode="linear", coordinate_transformation_mode="tf_crop_and_resize"})"})
    EXPECT_GE(check(text("input %x: {}", rest)), 1);
}

TEST_F(ImageKernel, NonMaxSuppressionSelectsAsTheReferenceDoes) {
  const auto backend = cpu::make_backend({.threads = 3});
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 60; ++trial) {
      const int64_t count = trial < 40 ? trial : between(100, 300);
      const ir::Graph graph =
          parse_graph(text("input %b: float32[2,{0},4] input %s: float32[2,3,{0}] %y = NonMaxSuppression(%b, "
                           "%s) {{center_point_box={1}}} output %y",
                           count, between(0, 1)));
      const ir::Node& node = graph.nodes().front();
      std::vector<Tensor> inputs;
      for (auto& [name, tensor] : random_inputs(graph)) {
        // Coarse numbers give equal scores, and overlaps at the limit.
        for (float& value : std::span(tensor.data<float>(), tensor.size()))
          value = trial % 2 == 0 ? std::round(4 * value) : value;
        spoil(tensor, 40);
        inputs.push_back(tensor);
      }
      inputs.push_back(
          Tensor::copy_of(std::vector{one_of<int64_t>({-1, 0, 1, 5, 40, INT64_MAX, INT64_MAX})}, {1}));
      inputs.push_back(
          Tensor::copy_of(std::vector{one_of<float>({-1, 0, 0.25, 0.5, 1.0F / 3, 0.7, NAN})}, {1}));
      inputs.push_back(chance(2) ? Tensor() : Tensor::copy_of(std::vector{0.0F}, {1}));
      const auto kernel = target::lower_self_sizing(node, *backend);
      ASSERT_NE(kernel, nullptr);
      EXPECT_EQ(difference(target::evaluate(*kernel, node.op(), inputs, 1, 3),
                           ir::evaluate(node.op(), inputs, 1), 0),
                "")
          << trial;
    }
  });
}

}  // namespace
}  // namespace graphopt::test
