#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "cpu/microkernels/int8/elementwise.h"
#include "cpu/select/registry.h"
#include "ir/fused.h"
#include "ops/quantization/quantized.h"

namespace graphopt::cpu::int8 {

U8QuantParams to_u8_params(const ops::QuantParams& params);

/// Reads them from run-time tensors. Either may be null.
U8QuantParams read_quant_params(const float* scale, const uint8_t* zero_point, ElementType type);

/// With `swaps`, the two operands change places.
BinaryOp binary_op_of(const ops::QuantizedArithmetic& op, bool swaps = false);

/// The last steps of an int8 epilogue, which run after requantization.
class Int8Steps {
 public:
  /// Nothing unless each is a LUT, or arithmetic with a tensor of the result's shape.
  static std::optional<Int8Steps> of(const Node& node, std::span<const ir::EpilogueStep> steps);

  /// The node's inputs that they read.
  std::vector<size_t> operands() const;

  /// Applies the steps in place to these elements of the output.
  void apply(const KernelCall& call, size_t first, size_t count) const;

  size_t size() const { return steps_.size(); }

 private:
  struct Step {
    std::optional<size_t> operand;
    BinaryOp binary_op;
    std::array<uint8_t, ops::TableLookup::kEntries> lut;  // Without an operand.
  };

  std::vector<Step> steps_;
};

}  // namespace graphopt::cpu::int8
