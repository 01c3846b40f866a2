#include <bit>
#include <cmath>

#include "base/format.h"
#include "cpu/backend.h"
#include "cpu/kernel_check.h"
#include "cpu/ops/common/conversion.h"

namespace graphopt::test {
namespace {

using BFloat16Kernels = KernelTest;

TEST_F(BFloat16Kernels, CastRoundsAsThePlainCodeAroundEveryNumber) {
  std::vector<float> wide;
  for (uint32_t high = 0; high <= UINT16_MAX; ++high) {
    for (const uint32_t low : {0, 1, 0x7FFF, 0x8000, 0x8001})
      wide.push_back(std::bit_cast<float>(high << 16 | low));
  }
  wide.pop_back();  // Leaves part of a vector.
  on_each_instruction_set([&] {
    std::vector<uint16_t> narrow(wide.size());
    std::vector<float> back(wide.size());
    cpu::Conversion(ElementType::Float32, ElementType::BFloat16)(wide.data(), narrow.data(), wide.size());
    cpu::Conversion(ElementType::BFloat16, ElementType::Float32)(narrow.data(), back.data(), wide.size());
    for (size_t i = 0; i < wide.size(); ++i) {
      const bool agrees = std::isnan(wide[i]) ? std::isnan(back[i])
                                              : std::bit_cast<uint32_t>(back[i]) ==
                                                    uint32_t{BFloat16::from(wide[i]).bits} << 16;
      ASSERT_TRUE(agrees) << wide[i];
    }
  });
  EXPECT_EQ(check("input %x: float32[2,5,3,7] %y = Cast(%x) {to=\"bfloat16\"}"), 2);
  EXPECT_EQ(check("input %x: bfloat16[2,5,3,7] %y = Cast(%x) {to=\"float32\"}"), 2);
}

TEST_F(BFloat16Kernels, ConvolutionsAndGemmsComeWithinItsRounding) {
  if (!cpu::has_bfloat16()) GTEST_SKIP() << "the processor has no bfloat16";
  for (int i = 0; i < 60; ++i) {
    const int64_t groups = one_of({1, 1, 2, 3, 16});
    const int64_t channels = groups > 3 ? 1 : one_of({2, 3, 17, 32});
    const int64_t filters = groups > 3 ? 1 : one_of({1, 7, 35, 64});
    const std::string node = chance(4) ? text("MatMul(%x, float32[11,{}]{{...}})", filters)
                                       : text(
                                             "Conv(%x, float32[{0},{1},{2},{3}]{{...}}, float32[{0}]{{...}}) "
                                             "{{group={4}, strides={5}, pads={6}}}",
                                             groups * filters, channels, between(1, 3), between(1, 3), groups,
                                             list_of(2, 1, 2), list_of(4, 0, 1));
    const std::string source =
        text("input %x: float32[2,{},6,11] %c = {} %y = {}(%c) output %y", groups * channels, node,
             one_of({"Identity", "Relu", "Gelu", "HardSwish"}));
    const ir::Graph graph = parse_graph(source);
    const NamedTensors inputs = random_inputs(graph);
    EXPECT_EQ(difference(compile(graph, {.precision = Precision::BFloat16})->run(inputs),
                         reference_results(graph, inputs), kBFloat16Tolerance),
              "")
        << source;
  }
}

}  // namespace
}  // namespace graphopt::test
