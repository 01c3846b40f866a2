#include "base/format.h"
#include "cpu/kernel_check.h"

// The kernels behind the transformer fusions.

namespace graphopt::test {
namespace {

using TransformerKernel = KernelTest;

TEST_F(TransformerKernel, Attention) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 30; ++trial) {
      const int64_t queries = one_of({1, 7, 24, 41, 70});
      const int64_t keys = one_of({1, 5, 96, 97, 200});
      const int64_t depth = one_of({1, 5, 16});
      const Shape mask{one_of({1, 2}), one_of({1, 2}), chance(2) ? queries : 1, chance(4) ? 1 : keys};
      EXPECT_EQ(check(text("input %q: float32{} input %k: float32{} input %v: float32{} input %m: float32{} "
                           "%y = Attention(%q, %k, %v{}) {{scale=0.5}}",
                           Shape{2, 2, queries, depth}, Shape{one_of({1, 2}), depth, keys},
                           Shape{2, 1, keys, one_of({1, 4, 13})}, mask, chance(3) ? "" : ", %m"),
                      one_of({1.0, 3.0})),
                1);
    }
  });
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(TransformerKernel, AttentionWithHiddenKeys) {
  // The first query sees nothing, the second nothing in the first block, and for the third all is very low.
  std::vector<std::string_view> mask(size_t{3} * 200, "-inf");
  std::fill(mask.begin() + 390, mask.begin() + 400, "0");
  std::fill(mask.begin() + 400, mask.end(), "-3.4028235e38");
  on_each_instruction_set([&] {
    EXPECT_EQ(check(text("input %q: float32[3,4] input %k: float32[4,200] input %v: float32[200,5] "
                         "%y = Attention(%q, %k, %v, float32[3,200]{{{}}}) {{zero_masked_rows=1}}",
                         join(mask, ","))),
              1);
    EXPECT_EQ(check("input %q: float32[2,4] input %k: float32[4,2] input %v: float32[2,5] "
                    "%y = Attention(%q, %k, %v, float32[2,2]{inf,0,0,0}) {zero_masked_rows=1}"),
              1);
  });
  EXPECT_EQ(
      check("input %q: float32[1,4] input %k: float32[4,6] input %v: float32[6,5] input %m: float32[3,6] "
            "%y = Attention(%q, %k, %v, %m)"),
      0);
}

TEST_F(TransformerKernel, RowOpsAfterElementwiseSteps) {
  on_each_instruction_set([&] {
    for (const int64_t length : {1, 7, 37, 4100}) {
      const std::string inputs = text("input %x: float32[2,3,{0}] input %z: float32[3,{0}] %y = ", length);
      const std::string row = text("float32[{}]{{...}}", length);
      for (const std::string& call : {text("Add(%z, %x) -> LayerNormalization(_, {0}, {0})", row),
                                      text("RMSNormalization(%x, {})", row),
                                      text("Add(%x, {0}) -> Add(%z, _) -> RMSNormalization(_, {0})", row),
                                      std::string("Div(%x, float32[]{0.1}) -> Add(_, %z) -> Softmax(_)")})
        EXPECT_EQ(check(inputs + call), 1);
    }
  });
  EXPECT_EQ(check("input %x: float32[3,4] %y = Add(%x, %x) -> Softmax(_) {axis=0}"), 0);
  EXPECT_EQ(check("input %x: float32[4] %y = RMSNormalization(%x, float32[2,4]{...})"), 0);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(TransformerKernel, Embeddings) {
  const auto source = [](std::string_view table) {
    return text(
        "input %i: int64[2,5] input %j: int32[5] %y = EmbedLayerNormalization(float32[19]{{...}}, "
        "float32[19]{{...}}, float32[9,19]{{...}}, %i, {}{{...}}, %j, float32[2,1,19]{{...}}, none)",
        table);
  };
  on_each_instruction_set([&] { EXPECT_EQ(check(source("float32[9,19]")), 1); });
  EXPECT_EQ(check(source("float32[9,1]")), 0);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(TransformerKernel, TransposedOperands) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 16; ++trial) {
      const int flip_a = trial % 2;
      const int flip_b = trial / 2 % 2;
      const int64_t rows = one_of({1, 6, 70});
      const int64_t depth = one_of({1, 8, 21});
      const int64_t columns = between(1, 60);
      const Shape a = flip_a == 1 ? Shape{2, depth, rows} : Shape{2, rows, depth};
      const Shape b = flip_b == 1 ? Shape{columns, depth} : Shape{depth, columns};
      const auto source = [&](const std::string& right) {
        return text(
            "input %a: float32{} input %b: float32{} %y = TransposedMatMul(%a, {}) {{transA={}, transB={}}} "
            "-> Mul(_, float32[]{{0.3}}) -> Tanh(_)",
            a, b, right, flip_a, flip_b);
      };
      EXPECT_EQ(check(cpu::kBatchedMatMul, source("%b")), 1);
      EXPECT_EQ(check(cpu::kImplicitGemm, source(text("float32{}{{...}}", b))), 1);
    }
  });
}

TEST_F(TransformerKernel, AnyInf) {
  EXPECT_EQ(check("input %x: float32[3,50] %y = AnyInf(%x)"), 1);
  EXPECT_EQ(check("%y = AnyInf(float32[3]{1,-inf,2}) {keepdims=0}"), 1);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(KernelTest, SlopesReachTheirChannelsInEveryAlgorithm) {
  for (const cpu::KernelDef* kernel : cpu::all_kernels()) {
    if (kernel->algorithm.empty()) continue;
    int kernels = 0;
    for (
        const char* call :
        {"Conv(%x, float32[21,21,3,3]{...}) {pads=[1,1,1,1]} -> PRelu(_, float32[21,1,1]{...}) -> Add(_, %x)",
         "Conv(%x, float32[21,21,5,5]{...}) {pads=[2,2,2,2]} -> Add(_, %x) -> PRelu(_, float32[21,1,1]{...})",
         "Conv(%x, float32[21,1,3,3]{...}) {group=21} -> PRelu(_, float32[1,21,1,1]{...})",
         "MatMul(%x, float32[9,35]{...}) -> PRelu(_, float32[35]{...})"})
      kernels += check(*kernel, text("input %x: float32[2,21,7,9] %y = {}", call));
    kernels += check(
        *kernel,
        "input %x: float32[2,50,64] %y = MatMul(%x, float32[64,35]{...}) -> PRelu(_, float32[35]{...})");
    const std::array others{&cpu::kBatchedMatMul,    &cpu::kInt8Depthwise, &cpu::kOneDnnInt8Conv,
                            &cpu::kInt8ImplicitGemm, &cpu::kInt8Winograd,  &cpu::kIm2Col};
    EXPECT_EQ(kernels > 0, std::ranges::count(others, kernel) == 0) << kernel->algorithm;
  }
}

}  // namespace
}  // namespace graphopt::test
