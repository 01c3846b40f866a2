#pragma once

#include "ops/common/composite.h"

// Weights of a few bits, in blocks along the depth, for floating-point activations. They come as three
// operands, each with a row for every column of the product:
//
//   codes        uint8, with the first code in a byte's low bits, and padded to whole blocks
//   scales       one for each block
//   zero points  optional: packed like the codes, or real numbers. The default is the middle code.

namespace graphopt::ops {

inline constexpr ir::Operand kCodes{.types = ir::TypeClass::Integer};
inline constexpr ir::Operand kCodeZeros{.types = ir::TypeClass::Numeric, .is_optional = true};

struct BlockFormat {
  static constexpr int64_t kShortestBlock = 16;

  int64_t bits = 4;
  int64_t block_size = 32;  ///< A multiple of kShortestBlock.
  int64_t depth = 0;

  int64_t blocks() const { return (depth + block_size - 1) / block_size; }
  int64_t bytes_for(int64_t codes) const { return (codes * bits + 7) / 8; }
  int64_t row_bytes() const { return bytes_for(blocks() * block_size); }
  int64_t middle() const { return int64_t{1} << (bits - 1); }

  Fields fields() { return {{"bits", bits}, {"block_size", block_size}, {"K", depth}}; }

  /// Refuses one that no weights can have.
  void check() const;

  /// Checks the operands from number `codes` on, and returns how many rows they have.
  Dim rows_of(const Inference& inference, size_t codes) const;

  /// The real weights as [..., depth], from operands with any leading axes.
  ir::Value* dequantized(ir::Builder& build, ir::Value* codes, ir::Value* scales, ir::Value* zeros) const;
};

/// Inputs: A, and the three of B.
struct MatMulNBits : CompositeOp<MatMulNBits> {
  static constexpr std::string_view kName = "MatMulNBits";
  BlockFormat format;
  /// Whether a kernel may round each block of A to int8.
  bool may_quantize = false;

  Fields fields();
  static Signature describe() {
    return {.inputs = {kReals, kCodes, kReals, kCodeZeros},
            .traits = {.exactness = ExactnessRule::IntegerProduct}};
  }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

/// Looks up rows of such weights. Inputs: the indices, and the three of the table.
struct GatherNBits : CompositeOp<GatherNBits> {
  static constexpr std::string_view kName = "GatherNBits";
  BlockFormat format;

  Fields fields() { return format.fields(); }
  static Signature describe() { return {.inputs = {kIndices, kCodes, kReals, kCodeZeros}}; }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
