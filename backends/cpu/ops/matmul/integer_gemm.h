#pragma once

#include <array>
#include <optional>

#include "cpu/microkernels/int8/unpacked_gemm.h"
#include "cpu/ops/matmul/gemm_blocks.h"
#include "cpu/select/registry.h"

// What ONNX's integer matmuls and convolutions share where their weights or parameters vary from run to run.

namespace graphopt::cpu::int8 {

/// The inputs of a node that hold one operand.
struct FactorInputs {
  size_t values;
  std::optional<size_t> zero_point;
  std::optional<size_t> scale;
  bool is_signed;

  /// With one zero point and one scale for all.
  Factor bind(const KernelCall& call, size_t offset, size_t row_step) const;
};

/// The inputs of MatMulInteger, ConvInteger, QLinearMatMul or QLinearConv.
struct IntegerGemmInputs {
  /// Nothing unless it has 8-bit operands and float32 scales.
  static std::optional<IntegerGemmInputs> of(const Node& node);

  /// Whether the kernel can take sums of so many terms.
  bool takes_depth(size_t depth) const;

  /// Sets where the results go, from the output's element number `first` on, and their quantization.
  void bind_result(const KernelCall& call, size_t first, UnpackedProduct& product) const;

  std::array<FactorInputs, 2> factors;
  bool is_requantized;
  bool has_signed_result;
};

/// The blocks of `count` GEMMs. Both operands of a block stay in the L2 cache.
GemmBlocks integer_gemm_blocks(size_t count, size_t rows, size_t depth, size_t columns, int threads);

}  // namespace graphopt::cpu::int8
