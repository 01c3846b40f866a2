#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "cpu/microkernels/int8/gemm.h"
#include "ir/print.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// Kernels on bytes: within one step of exact arithmetic, and exact where the result is the sums.

namespace graphopt::test {
namespace {

using enum ElementType;

/// Extreme bytes give the largest products, whose pairs do not fit 16 bits.
enum class Fill : uint8_t { Any, Highest, Lowest, MinMax, Small };

struct Layer {
  Shape image;
  Shape weights;
  Shape result;
  std::string attributes;
};

class Int8Kernels : public KernelTest {
 protected:
  ElementType any_byte() { return one_of({UInt8, Int8}); }
  static int64_t lowest(ElementType type) { return type == Int8 ? -128 : 0; }

  Tensor bytes(ElementType type, const Shape& shape, Fill fill) {
    std::vector<int64_t> values(element_count(shape));
    for (int64_t& value : values) {
      value = lowest(type) + (fill == Fill::Any       ? between(0, 255)
                              : fill == Fill::Small   ? between(64, 192)
                              : fill == Fill::MinMax  ? 255 * between(0, 1)
                              : fill == Fill::Highest ? 255
                                                      : 0);
    }
    return make_tensor(type, shape, values);
  }

  std::string literal(ElementType type, const Shape& shape, Fill fill = Fill::Any) {
    return ir::tensor_literal(bytes(type, shape, fill));
  }

  Conditions on(Fill fill, double input_scale = 1) {
    Conditions conditions(input_scale);
    conditions.bytes = [this, fill](const ir::Type& type) {
      return bytes(type.element(), type.shape(), fill);
    };
    conditions.steps = 1;
    return conditions;
  }

  std::string grid(ElementType type, double scale, std::string_view prefix = "") {
    return text("{0}scale={1:.6e}, {0}zero_point={2}, {0}type=\"{3}\"", prefix, scale,
                lowest(type) + between(0, 255), type);
  }

  Layer layer(int64_t groups, int64_t channels, int64_t filters, const Shape& kernel, const Shape& strides,
              const Shape& dilations) {
    Layer made{{between(1, 2), groups * channels}, {groups * filters, channels}};
    made.result = {made.image[0], made.weights[0]};
    const Shape pads = list_of(2 * kernel.size(), 0, one_of({0, 1, 1, 3}));
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      const int64_t extent = (kernel[axis] - 1) * dilations[axis] + 1;
      made.weights.push_back(kernel[axis]);
      made.image.push_back(extent + between(1, axis + 1 == kernel.size() ? 12 : 5));
      made.result.push_back(
          (made.image.back() + pads[axis] + pads[kernel.size() + axis] - extent) / strides[axis] + 1);
    }
    made.attributes =
        text("{{group={}, strides={}, dilations={}, pads={}}}", groups, strides, dilations, pads);
    return made;
  }

  Layer any_layer(bool is_depthwise = false) {
    const size_t axes = chance(6) ? 1 : 2;
    const int64_t groups = is_depthwise ? one_of({3, 16, 21, 70}) : chance(4) ? between(2, 3) : 1;
    return layer(groups, is_depthwise ? 1 : one_of({2, 3, 8, 17}), is_depthwise ? 1 : one_of({1, 7, 16, 35}),
                 list_of(axes, 1, chance(4) ? 5 : 3), list_of(axes, 1, chance(2) ? 1 : 3),
                 list_of(axes, 1, chance(5) ? 2 : 1));
  }

  Layer winograd_layer() {
    return layer(1, one_of({8, 16, 17, 40}), one_of({7, 16, 35}), {3, 3}, {1, 1}, {1, 1});
  }

  /// With scales that bring the results to about 1.
  std::string product(std::string_view op, const Layer& layer, int64_t filters, bool has_bytes = true) {
    const ElementType image = has_bytes ? any_byte() : Float32;
    const ElementType weights = any_byte();
    const Shape by_filter = chance(3) ? Shape{} : Shape{filters};
    const double depth = static_cast<double>(element_count(layer.weights)) / static_cast<double>(filters);
    std::vector<double> scales(element_count(by_filter));
    for (double& scale : scales) scale = static_cast<double>(between(50, 150)) * 1e-4 / std::sqrt(depth);
    const ElementType other = any_byte();
    const std::string quantize = text(" -> Quantize(_) {{{}}}", grid(any_byte(), 0.03));
    const std::string add_bytes = text(" -> DequantizedAdd(_, %b) {{{}}}", grid(other, 0.01));
    return text("input %x: {}{} input %r: float32{} input %b: {}{} %y = {}(%x, {}, {}, {}, {}{}) {}{}{}",
                image, layer.image, layer.result, other, layer.result, op, literal(weights, layer.weights),
                chance(3) ? "none" : text("float32[{}]{{...}}", filters),
                ir::tensor_literal(make_tensor(Float32, by_filter, scales)),
                weights == Int8 && !chance(3) ? "none" : literal(weights, by_filter),
                has_bytes ? text(", float32[]{{0.02}}, {}", literal(image, {})) : "", layer.attributes,
                one_of<std::string>({"", " -> Relu(_)", " -> QuickGelu(_)", " -> Add(_, %r)",
                                     add_bytes + " -> Relu(_)", " -> QuickGelu(_)" + add_bytes,
                                     " -> Add(_, %r) -> Sigmoid(_)"}),
                chance(4) ? "" : quantize);
  }

  static std::string kernel_name(const std::string& source) {
    const ir::Graph graph = parse_graph(source);
    return cpu::kInt8ImplicitGemm.make(graph.nodes().front(), {Workers()})->info().name;
  }

  std::string convolution(const Layer& layer) { return product("QuantizedConv", layer, layer.weights[0]); }

  /// In the form that every algorithm takes: signed weights with no zero point, and bytes at once.
  std::string plain_convolution(const Layer& layer, ElementType image, Fill weights, bool is_centred) {
    const double depth =
        static_cast<double>(element_count(layer.weights)) / static_cast<double>(layer.weights[0]);
    const bool sums_grow = weights == Fill::Highest || weights == Fill::Lowest;
    return text(
        "input %x: {}{} %y = QuantizedConv(%x, {}, none, float32[]{{1}}, none, float32[]{{1}}, {}) {} -> "
        "Quantize(_) "
        "{{scale={:.1f}, zero_point=128}}",
        image, layer.image, literal(Int8, layer.weights, weights),
        literal(image, {}, is_centred ? Fill::Any : Fill::Lowest), layer.attributes,
        270 * (sums_grow ? depth : std::sqrt(depth)));
  }
};

TEST_F(Int8Kernels, ImplicitGemm) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 25; ++i)
      EXPECT_EQ(check(cpu::kInt8ImplicitGemm, convolution(any_layer()), on(Fill::Any)), 1);
  });
  EXPECT_GE(checks_with_free_sizes, 8);
}

TEST_F(Int8Kernels, Depthwise) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 12; ++i)
      EXPECT_EQ(check(cpu::kInt8Depthwise, convolution(any_layer(true)), on(Fill::Any)), 1);
  });
  EXPECT_GE(checks_with_free_sizes, 3);
}

TEST_F(Int8Kernels, Winograd) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 8; ++i)
      EXPECT_EQ(check(cpu::kInt8Winograd, convolution(winograd_layer()), on(Fill::Any)), 1);
  });
  EXPECT_GE(checks_with_free_sizes, 2);
}

TEST_F(Int8Kernels, OneDnnOffersOnlyWhatItComputesExactly) {
  int offers = 0;
  for (int i = 0; i < 80; ++i) {
    const Fill weights = one_of({Fill::Any, Fill::Small, Fill::Small, Fill::MinMax});
    offers +=
        check(cpu::kOneDnnInt8Conv, plain_convolution(any_layer(chance(4)), any_byte(), weights, chance(2)),
              on(one_of({Fill::Any, Fill::MinMax})));
  }
  EXPECT_GE(offers, 3);
}

TEST_F(Int8Kernels, TheLargestProductsDoNotSaturate) {
  const auto check_extremes = [&](const cpu::KernelDef& algorithm, const Layer& layer) {
    int offers = 0;
    for (const Fill weights : {Fill::Highest, Fill::Lowest, Fill::MinMax}) {
      offers += check(algorithm, plain_convolution(layer, UInt8, weights, false), on(Fill::Highest));
      if (&algorithm == &cpu::kOneDnnInt8Conv) continue;
      for (const Fill image : {Fill::Highest, Fill::MinMax}) {
        offers += check(algorithm,
                        text("input %x: uint8{} %y = ConvInteger(%x, {}) {}", layer.image,
                             literal(Int8, layer.weights, weights), layer.attributes),
                        on(image));
      }
    }
    return offers;
  };
  const Layer dense{{1, 64, 5, 6}, {8, 64, 3, 3}, {}, "{pads=[1,1,1,1]}"};
  const Layer depthwise{{1, 20, 5, 6}, {20, 1, 3, 3}, {}, "{group=20, pads=[1,1,1,1]}"};
  check_extremes(cpu::kOneDnnInt8Conv, dense);
  check_extremes(cpu::kOneDnnInt8Conv, depthwise);
  on_each_instruction_set([&] {
    EXPECT_EQ(check_extremes(cpu::kInt8ImplicitGemm, dense), 9);
    EXPECT_EQ(check_extremes(cpu::kInt8Winograd, dense), 9);
    EXPECT_EQ(check_extremes(cpu::kInt8Depthwise, depthwise), 9);
    for (const Fill weights : {Fill::Highest, Fill::Lowest}) {
      EXPECT_GE(
          check(text("input %x: uint8[3,4096] %y = MatMulInteger(%x, {})", literal(Int8, {4096, 3}, weights)),
                on(Fill::Highest)),
          1);
    }
  });
}

TEST_F(Int8Kernels, MatMuls) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 24; ++i) {
      const int64_t rows = one_of({1, 5, 16, 37, 70});
      const int64_t depth = one_of({1, 7, 64, 130});
      const int64_t columns = one_of({1, 9, 33, 80});
      const bool is_dynamic = chance(3);
      const bool is_transposed = !is_dynamic && chance(3);
      const Layer layer{{2, rows, depth},
                        is_transposed ? Shape{columns, depth} : Shape{depth, columns},
                        {2, rows, columns},
                        is_transposed ? "{transB=1}" : ""};
      EXPECT_GE(check(product(is_dynamic ? "DynamicQuantizeMatMul" : "QuantizedMatMul", layer, columns,
                              !is_dynamic),
                      on(Fill::Any)),
                1);
    }
  });
  EXPECT_GE(checks_with_free_sizes, 8);
}

TEST_F(Int8Kernels, SumsOf16BitsAreWidenedBeforeTheyOverflow) {
  // Stretches of weights of one sign, whose totals end on both sides of the limit, and a few extreme pairs.
  const auto small_weights = [&](ElementType type, int64_t depth, int64_t columns) {
    std::vector<int64_t> values(depth * columns);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      values[i] = (i % columns % 2 == 0 ? 1 : -1) * (i % columns % 3 == 0 ? 16 : between(0, 17));
    for (int64_t outlier = 0; outlier < depth / 60; ++outlier) {
      const int64_t first = 2 * between(0, depth / 2 - 1) * columns + between(0, columns - 1);
      values[first] = values[first + columns] = one_of({-128, -65, -64, 64, 65, 127});
    }
    for (int64_t& value : values) value += lowest(type) + 128;
    return ir::tensor_literal(make_tensor(type, {depth, columns}, values));
  };
  on_each_instruction_set([&] {
    if (!cpu::int8::registers().has_pmaddubsw) return;
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 13, 70}) {
      const int64_t depth = one_of({16, 61, 128, 191});
      const ElementType weights = any_byte();
      const std::string source = text(
          "input %x: {0}[{1},{2}] input %z: {0}[] %y = MatMulInteger(%x, {3}, %z, {4}[]{{{5}}})", any_byte(),
          rows, depth, small_weights(weights, depth, one_of({7, 16, 37})), weights, lowest(weights) + 128);
      EXPECT_EQ(kernel_name(source), "integer:pmaddubsw");
      for (const Fill image : {Fill::Highest, Fill::Any})
        EXPECT_EQ(check(cpu::kInt8ImplicitGemm, source, on(image)), 1);
    }
    // With seven bits, each word fits by itself.
    std::vector<int64_t> reduced(size_t{64} * 24);
    for (int64_t& weight : reduced) weight = one_of({-64, -40, 50, 63});
    const std::string source = text("input %x: uint8[13,64] %y = MatMulInteger(%x, {})",
                                    ir::tensor_literal(make_tensor(Int8, {64, 24}, reduced)));
    EXPECT_EQ(kernel_name(source), "integer:pmaddubsw");
    for (const Fill image : {Fill::Highest, Fill::Any})
      EXPECT_EQ(check(cpu::kInt8ImplicitGemm, source, on(image)), 1);
    EXPECT_EQ(kernel_name(text("input %x: uint8[4,64] %y = MatMulInteger(%x, {})", literal(Int8, {64, 16}))),
              "integer:pairs");
  });
}

TEST_F(Int8Kernels, PrepackedWeightsGiveBackTheOriginal) {
  const auto expect_unpacked = [](const std::string& source, ir::Layout layout) {
    const ir::Graph graph = parse_graph(source);
    const ir::Node& node = graph.nodes().front();
    node.output()->set_layout(layout);
    const Tensor original = node.input(1)->constant()->tensor();
    const target::KernelPtr kernel = cpu::kInt8ImplicitGemm.make(node, {Workers()});
    const Tensor unpacked = node.input(1)->constant()->tensor();
    EXPECT_NE(unpacked.raw_data(), original.raw_data()) << source;
    EXPECT_EQ(difference({unpacked}, {original}, 0), "") << source;
  };
  on_each_instruction_set([&] {
    for (int i = 0; i < 6; ++i) expect_unpacked(convolution(any_layer(chance(3))), ir::Layout::ChannelsLast);
    expect_unpacked("input %x: uint8[3,203] %y = MatMulInteger(%x, int8[203,37]{...})", ir::Layout::Plain);
  });
}

TEST_F(Int8Kernels, SumsWithZeroPoints) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 10; ++i) {
      const Layer layer = any_layer(chance(4));
      const ElementType image = any_byte();
      const ElementType weights = any_byte();
      EXPECT_GE(check(text("input %x: {0}{1} input %z: {0}[] %y = ConvInteger(%x, {2}, %z, {3}) {4}", image,
                           layer.image, literal(weights, layer.weights), literal(weights, {layer.weights[0]}),
                           layer.attributes),
                      on(Fill::Any)),
                1);
    }
  });
  EXPECT_GE(checks_with_free_sizes, 10);  // In channels-last, and between conversions.
}

TEST_F(Int8Kernels, Int8StepsAfterAGemm) {
  // Powers of two leave nothing to round differently before the LUT, which would magnify it.
  const std::string head = text(
      "input %x: uint8[1,8,6,7] input %b: int8[1,20,6,7] %y = QuantizedConv(%x, {}, none, float32[]{{0.5}}, "
      "none, "
      "float32[]{{0.5}}, uint8[]{{100}}) -> Quantize(_) {{scale=128.0, zero_point=120}} -> TableLookup(_) "
      "{{table={}}}",
      literal(Int8, {20, 8, 1, 1}, Fill::Small), literal(UInt8, {256}));
  on_each_instruction_set([&] {
    for (const cpu::KernelDef* algorithm : {&cpu::kInt8ImplicitGemm, &cpu::kOneDnnInt8Conv}) {
      EXPECT_EQ(check(*algorithm, head, on(Fill::Any)), 1);
      EXPECT_EQ(check(*algorithm,
                      text("{} -> QuantizedArithmetic(_, %b) {{{}, {}, {}}}", head, grid(UInt8, 0.02, "a_"),
                           grid(Int8, 0.03, "b_"), grid(UInt8, 0.04)),
                      on(Fill::Any)),
                1);
    }
  });
}

TEST_F(Int8Kernels, Elementwise) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 12; ++i) {
      const Shape shape{between(1, 2), one_of({1, 5, 32}), between(1, 6), between(1, 23)};
      const ElementType a = any_byte();
      const ElementType b = any_byte();
      const Shape other = one_of({shape, Shape{}, Shape{shape[0], shape[1], 1, 1}});
      const auto expect_fast = [&](const std::string& node, double input_scale = 1) {
        EXPECT_GE(check(text("input %f: float32{0} input %a: {1}{0} input %b: {2}{3} %y = {4}", shape, a, b,
                             other, node),
                        on(one_of({Fill::Any, Fill::MinMax}), input_scale)),
                  1)
            << node;
      };
      expect_fast(text("QuantizeLinear(%f, float32[]{{0.013}}, {})", literal(a, {})),
                  one_of({1.0, 4.0, 1e12}));
      expect_fast(text("DequantizeLinear(%a, float32[]{{0.013}}, {})", literal(a, {})));
      expect_fast(text("TableLookup(%a) {{table={}}}", literal(b, {256})));
      expect_fast(text("QuantizedArithmetic(%a, %b) {{kind=\"{}\", {}, {}, {}{}}}",
                       one_of({"Add", "Sub", "Mul"}), grid(a, 0.02, "a_"), grid(b, 0.013, "b_"),
                       grid(any_byte(), 0.031), chance(2) ? ", low=0.0" : ""));
    }
    EXPECT_GE(check("input %f: float32[3,67] %y, %s, %z = DynamicQuantizeLinear(%f)", on(Fill::Any)), 1);
  });
  EXPECT_GE(check("input %f: float32[9,5001] %y, %s, %z = DynamicQuantizeLinear(%f)", on(Fill::Any)), 1);
  EXPECT_GE(checks_with_free_sizes, 24);
}

TEST_F(Int8Kernels, PoolingAndMovement) {
  on_each_instruction_set([&] {
    for (int i = 0; i < 8; ++i) {
      const ElementType type = any_byte();
      const Shape shape{between(1, 2), one_of({3, 16, 70}), between(3, 7), between(3, 9)};
      const auto expect_fast = [&](const std::string& node) {
        EXPECT_GE(
            check(text("input %x: {}{} %y = {}", type, shape, node), on(one_of({Fill::Any, Fill::Highest}))),
            1)
            << node;
      };
      const std::string window = text("kernel_shape={}, strides={}, pads={}, ceil_mode={}", list_of(2, 2, 3),
                                      list_of(2, 1, 2), list_of(4, 0, 1), between(0, 1));
      const std::string grids = text("{}, {}", grid(type, 0.02, "x_"), grid(any_byte(), 0.017));
      expect_fast(text("MaxPool(%x) {{{}}}", window));
      expect_fast(
          text("QuantizedAveragePool(%x) {{{}, count_include_pad={}, {}}}", window, between(0, 1), grids));
      expect_fast(text("QuantizedAveragePool(%x) {{{}}}", grids));
      expect_fast("Concat(%x, %x) {axis=1}");
      expect_fast("Transpose(%x) {perm=[0,2,3,1]}");
      expect_fast("Resize(%x, none, float32[4]{1,1,2,2})");
    }
  });
  EXPECT_GE(checks_with_free_sizes, 24);
}

}  // namespace
}  // namespace graphopt::test
