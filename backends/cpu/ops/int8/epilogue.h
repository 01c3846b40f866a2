#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "cpu/microkernels/int8/elementwise.h"
#include "cpu/select/family.h"
#include "ir/fused.h"
#include "ops/quantization/quantized.h"

namespace graphopt::cpu::integer {

Code code_of(const ops::QuantParams& grid);

/// From tensors that only the run knows. Either may be null.
Code read_code(const float* scale, const uint8_t* zero_point, ElementType type);

/// Its first operand is the op's second if `swaps`.
Combination combination_of(const ops::QuantizedArithmetic& op, bool swaps = false);

/// The end of an epilogue: what happens to a result once it is bytes.
class ByteSteps {
 public:
  /// Nothing unless each is a table, or arithmetic with a tensor of the result's shape.
  static std::optional<ByteSteps> of(const Node& node, std::span<const ir::EpilogueStep> steps);

  /// The node's inputs that they read.
  std::vector<size_t> operands() const;

  /// Takes these bytes of the output through them.
  void apply(const KernelCall& call, size_t first, size_t count) const;

  size_t size() const { return steps_.size(); }

 private:
  struct Step {
    std::optional<size_t> operand;
    Combination combination;
    std::array<uint8_t, ops::TableLookup::kEntries> table;  // Without an operand.
  };

  std::vector<Step> steps_;
};

}  // namespace graphopt::cpu::integer
