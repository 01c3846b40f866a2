// What cuBLASLt does in one launch: residuals, transposes, and matrices that lie within larger tensors.

#include <algorithm>

#include "anywhere/cuda_test.h"
#include "common/transformers.h"

namespace graphopt::test {
namespace {

class CublasProducts : public CudaTest {
 protected:
  /// Only the double is sure to have an algorithm for everything.
  static void check(const std::string& source, size_t launches, Precision precision = Precision::Float32) {
    SCOPED_TRACE(source);
    const Example example(source + " output %y");
    const SessionOptions options{.precision = precision};
    const auto program = compile(example.graph, options);
    EXPECT_EQ(example.difference_of(*program,
                                    precision == Precision::Float32 ? kLayerTolerance : kBFloat16Tolerance),
              "");
    const Inspection inspection = program->inspect();
    EXPECT_TRUE(std::ranges::any_of(
        inspection.steps, [](const StepReport& step) { return step.kernel.starts_with("cublas:"); }));
    EXPECT_TRUE(!is_pretended() || inspection.device.launches == launches)
        << inspection.device.launches << '\n'
        << inspection.graph;
  }
};

TEST_F(CublasProducts, AddAResidual) {
  const std::string inputs = "input %x: float32[5,24]  input %z: float32[5,7]  %y = ";
  const std::string matmul = inputs + "MatMul(%x, float32[24,7]{...})";
  check(matmul + " -> Add(_, %z)", 1);
  check(matmul + " -> Add(_, float32[7]{...}) -> Add(%z, _)", 1);
  check(matmul + " -> Add(_, %z) -> Add(_, float32[7]{...})", 1);
  check(inputs + "Gemm(%x, float32[7,24]{...}, %z) {transB=1, alpha=2, beta=-0.5}", 1);
  check(inputs + "Gemm(%x, float32[24,7]{...}, %z) {beta=0}", 2);
  check(matmul + " -> Add(_, %z) -> Add(_, %z)", 2);
  check(R"(input %x: float32[2,3,5]  input %w: float32[2,5,4]  input %z: float32[2,3,4]
           %y = MatMul(%x, %w) -> Add(_, %z))",
        1);
}

TEST_F(CublasProducts, AddAFloat32ResidualToAProductOfSixteenBits) {
  for (const Precision precision : {Precision::Float16, Precision::BFloat16}) {
    check(R"(input %x: float32[5,8]  %n = RMSNormalization(%x, float32[8]{...})
             %y = MatMul(%n, float32[8,8]{...}) -> Add(_, float32[8]{...}) -> Add(_, %x))",
          2, precision);
  }
}

TEST_F(CublasProducts, TransposeTheirFactors) {
  const std::string inputs = "input %x: float32[2,5,3]  input %w: float32[2,4,5]  %y = ";
  check(inputs + "TransposedMatMul(%x, %w) {transA=1, transB=1}", 1);
  check(inputs + "TransposedMatMul(%x, float32[5,4]{...}) {transA=1}", 1);
  check(inputs + "TransposedMatMul(%w, float32[6,5]{...}) {transB=1}", 1);
}

TEST_F(CublasProducts, ReadAndWriteSlicesInPlace) {
  const std::string parts = R"(
    input %x: float32[2,3,8]  %whole = MatMul(%x, float32[8,24]{...})
    %a, %b, %c = Split(%whole) {axis=2, num_outputs=3})";
  check(parts + R"(%left = MatMul(%a, float32[8,8]{...}) -> Add(_, %b)  %right = MatMul(%c, float32[8,4]{...})
                   %joined = Concat(%left, %right) {axis=2}  %y = MatMul(%joined, float32[12,2]{...}))",
        4);
  check(parts + "%scores = TransposedMatMul(%a, %b) {transB=1}  %y = MatMul(%scores, %c)", 3);
}

TEST_F(CublasProducts, RunBertInSixteenBits) {
  const ir::Graph bert = load_bert({.batch = 2, .heads = 2, .head_size = 8}, 5);
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::Float16, 1e-2), std::pair(Precision::BFloat16, 5e-2)})
    EXPECT_EQ(disagreement(*compile(bert, {.precision = precision}), bert, bert_inputs(bert), tolerance), "");
}

}  // namespace
}  // namespace graphopt::test
