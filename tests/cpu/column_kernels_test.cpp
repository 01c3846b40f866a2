#include "base/format.h"
#include "cpu/kernel_check.h"
#include "cpu/layer_checks.h"
#include "ops/common/axes.h"

// The kernels that go through a matrix of columns: Col2Im, ConvTranspose, DeformConv, and Conv by im2col.

namespace graphopt::test {
namespace {

class ColumnKernel : public KernelTest {
 protected:
  static Shape with_leading(int64_t first, int64_t second, Shape rest) {
    rest.insert(rest.begin(), {first, second});
    return rest;
  }

  /// The last axis has any tail.
  Shape random_sizes(size_t axes, int64_t least) {
    Shape sizes = list_of(axes, least, least + (axes > 2 ? 1 : 4));
    sizes.back() = between(least, axes > 2 ? 9 : 37);
    return sizes;
  }

  std::string random_window(size_t axes, int64_t most_padding) {
    return text("strides={}, dilations={}, pads={}", list_of(axes, 1, 3), list_of(axes, 1, 2),
                list_of(2 * axes, 0, most_padding));
  }

  static Shape positions_of(const Shape& image, const Shape& kernel, const std::string& window) {
    const Shape result = parse_graph(text("input %x: float32{} input %w: float32{} %y = Conv(%x, %w) {{{}}}",
                                          with_leading(1, 1, image), with_leading(1, 1, kernel), window))
                             .first()
                             ->output()
                             ->type()
                             .shape();
    return {result.begin() + 2, result.end()};
  }
};

TEST_F(ColumnKernel, Col2Im) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 30; ++trial) {
      const auto axes = one_of<size_t>({1, 2, 2, 3});
      const Shape image = random_sizes(axes, 5);
      const Shape block = list_of(axes, 1, 3);
      const std::string window = random_window(axes, 2);
      const Shape columns{between(1, 2), between(1, 5) * ops::size_of(block),
                          ops::size_of(positions_of(image, block, window))};
      EXPECT_EQ(
          check(text("input %x: float32{0} %y = Col2Im(%x, int64[{1}]{{{2}}}, int64[{1}]{{{3}}}) {{{4}}}",
                     columns, axes, join(image, ","), join(block, ","), window)),
          1);
    }
  });
}

TEST_F(ColumnKernel, ConvTranspose) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial) {
      const auto axes = one_of<size_t>({1, 2, 2, 3});
      const int64_t groups = one_of({1, 1, 3});
      const bool is_depthwise = chance(4);
      const int64_t channels = groups * (is_depthwise ? 1 : one_of({1, 3, 8}));
      const int64_t filters = is_depthwise ? 1 : between(1, 4);
      const std::string placement =
          one_of({text("pads={}, output_padding={}", list_of(2 * axes, 0, 1), list_of(axes, 0, 1)),
                  text("output_shape={}", list_of(axes, 2, 12)), std::string(R"(auto_pad="SAME_UPPER")")});
      EXPECT_EQ(
          check(text(R"(input %x: float32{} input %w: float32{} input %b: float32[{}]
                     %y = ConvTranspose(%x, %w{}) {{group={}, strides={}, dilations={}, {}}})",
                     with_leading(between(1, 2), channels, random_sizes(axes, 3)),
                     with_leading(channels, filters, list_of(axes, 1, 3)), groups * filters,
                     chance(2) ? ", %b" : "", groups, list_of(axes, 1, 3), list_of(axes, 1, 2), placement)),
          1);
    }
  });
}

TEST_F(ColumnKernel, ConvTransposeInTilesBandsAndBlocksOfTaps) {
  for (const char* layer : {
           "[1,8,1500] input %w: float32[8,1,7] %y = ConvTranspose(%x, %w) {strides=[2]}",
           "[1,1,1,9000] input %w: float32[1,1,1,12] %y = ConvTranspose(%x, %w) {strides=[1,2]}",
           "[1,8,40,30] input %w: float32[8,1,3,3] %y = ConvTranspose(%x, %w) {strides=[2,2]}",
           "[1,4,3,400] input %w: float32[4,1,2,2] %y = ConvTranspose(%x,%w) {strides=[5,1],pads=[1,0,0,1]}",
           "[1,4,24,5,6] input %w: float32[4,1,3,2,2] %y = ConvTranspose(%x, %w) {strides=[2,1,2]}",
           "[1,6,20] input %w: float32[6,2,300] %y = ConvTranspose(%x, %w) {strides=[70]}",
           "[1,4,5,5] input %w: float32[4,40,3,3] %y = ConvTranspose(%x, %w)",
           "[2,3,1,1] input %w: float32[3,2,1,1] %y = ConvTranspose(%x, %w)",
       }) {
    EXPECT_EQ(check(text("input %x: float32{}", layer)), 1);
    expect_same_bits_on_many_threads(text("input %x: float32{} output %y", layer));
  }
}

TEST_F(ColumnKernel, WindowsFarApartAddSeveralTapsAtOnce) {
  on_each_instruction_set([&] {
    for (int64_t length = 1; length < 11; ++length) {
      const int64_t kernel = between(4, 13);
      const int64_t stride = between(4, 7);
      const std::string window = text("strides=[1,{}], pads=[0,{},0,1]", stride, between(0, 2));
      for (const int64_t group : {1, 2}) {
        EXPECT_EQ(check(text("input %x: float32[1,2,2,{}] %y = ConvTranspose(%x, float32[2,1,2,{}]{{...}}) "
                             "{{group={}, {}}}",
                             length, kernel, group, window)),
                  1);
      }
      EXPECT_EQ(check(text("input %x: float32[1,{},{}] %y = Col2Im(%x, int64[1]{{{}}}, int64[1]{{{}}}) "
                           "{{strides=[{}]}}",
                           2 * kernel, length, (length - 1) * stride + kernel, kernel, stride)),
                1);
    }
  });
  expect_same_bits_on_many_threads(
      "input %x: float32[1,1,3000] %y = ConvTranspose(%x, float32[1,1,18]{...}) {strides=[5]} output %y");
}

TEST_F(ColumnKernel, ConvByIm2Col) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 16; ++trial) {
      const bool is_pointwise = chance(2);
      const size_t axes = is_pointwise ? between(1, 3) : 4;
      const int64_t groups = between(1, 2);
      const int64_t channels = one_of({1, 3, 8});
      const int64_t filters = groups * between(4, 9);
      EXPECT_EQ(check(cpu::kIm2Col,
                      text(R"(input %x: float32{} input %w: float32{} input %b: float32[{}]
                     %y = Conv(%x, %w{}) {{group={}{}}} {})",
                           with_leading(between(1, 2), groups * channels, random_sizes(axes, 3)),
                           with_leading(filters, channels, list_of(axes, 1, is_pointwise ? 1 : 2)), filters,
                           chance(2) ? ", %b" : "", groups, is_pointwise ? "" : ", " + random_window(axes, 1),
                           one_of({"", "-> Relu(_)", "-> Tanh(_)"}))),
                1);
    }
  });
  for (const char* layer : {
           "[1,32,1,1,15,14] input %w: float32[32,32,1,1,3,3] %y = Conv(%x, %w) {pads=[0,0,1,1,0,0,1,1]} "
           "-> Add(_, %x)",
           "[1,300,3,3] input %w: float32[140,300,1,1] %y = Conv(%x, %w)",
           "[1,2,1,1,1,800] input %w: float32[4,2,1,1,1,600] %y = Conv(%x, %w) {pads=[0,0,0,5,0,0,0,0]}",
           "[1,2,3,4,3,5] %y = Conv(%x, float32[3,2,2,3,2,2]{...}) {pads=[1,0,0,1,0,1,1,0]}",
       })
    EXPECT_EQ(check(cpu::kIm2Col, text("input %x: float32{}", layer)), 1);
}

TEST_F(ColumnKernel, DeformConv) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 20; ++trial) {
      const auto axes = one_of<size_t>({1, 2, 2, 2, 3});
      const int64_t images = between(1, 2);
      const int64_t groups = between(1, 2);
      const int64_t offset_groups = between(1, 3);
      const int64_t channels = offset_groups * one_of({1, 3, 8});
      const int64_t filters = groups * one_of({1, 5, 8, 27});
      const Shape image = random_sizes(axes, 3);
      const Shape kernel = list_of(axes, 1, 2);
      const std::string window = random_window(axes, 1);
      const Shape positions = positions_of(image, kernel, window);
      const int64_t samples = offset_groups * ops::size_of(kernel);
      const Shape weights = with_leading(filters, channels, kernel);
      EXPECT_EQ(check(text(R"(input %x: float32{} input %w: float32{} input %o: float32{} input %m: float32{}
                     %y = DeformConv(%x, {}, %o, {}, {}) {{group={}, offset_group={}, {}}})",
                           with_leading(images, groups * channels, image), weights,
                           with_leading(images, samples * std::ssize(image), positions),
                           with_leading(images, samples, positions),
                           chance(3) ? "%w" : text("float32{}{{...}}", weights),
                           chance(3) ? "none" : text("float32[{}]{{...}}", filters),
                           chance(3) ? "none" : "%m", groups, offset_groups, window),
                      3),
                1);
    }
  });
}

TEST_F(ColumnKernel, AWildInputSpoilsOnlyWhatDependsOnIt) {
  for (const char* layer : {
           "[1,8,40] %y = Col2Im(%x, int64[2]{4,20}, int64[2]{2,2}) {strides=[1,2], pads=[1,0,0,0]}",
           "[1,2,4,19] input %w: float32[2,3,3,3] %y = ConvTranspose(%x, %w) {strides=[2,2], pads=[1,1,1,1]}",
           "[1,2,4,19] input %w: float32[2,1,2,3] %y = ConvTranspose(%x, %w) {strides=[3,2], group=2}",
           R"([1,2,4,5] input %o: float32[1,8,3,4] input %m: float32[1,4,3,4]
              %y = DeformConv(%x, float32[3,2,2,2]{...}, %o, none, %m))",
           // The neighbours of a whole place have no weight.
           "[1,2,1,3] %y = DeformConv(%x, float32[1,2,1,1]{...}, float32[1,2,1,3]{0,0,0,0,-1,3e38})",
       })
    expect_wild_inputs_spread_as_in_reference(text("input %x: float32{} output %y", layer));
}

}  // namespace
}  // namespace graphopt::test
