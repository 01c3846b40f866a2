#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "cpu/microkernels/formula/primitives.h"
#include "cpu/microkernels/formula/rows.h"

namespace graphopt::cpu {

/// A formula as a list of vector loops. They run on one block of elements at a time, and pass their results
/// through buffers on the stack, which stay in the first-level cache.
class FormulaProgram {
 public:
  /// Each input and each live result takes one.
  static constexpr size_t kMostBuffers = 24;

  /// With `is_exact`, a transcendental function gives the reference's result, so whole numbers stay whole.
  /// Nothing if a type has no loops, or the formula is too large.
  static std::optional<FormulaProgram> compile(const ops::Formula& formula, bool is_exact);

  /// The numbers of the formula's inputs, in the order in which run() takes them.
  std::span<const size_t> inputs() const { return inputs_; }
  size_t input_bytes(size_t position) const { return input_bytes_[position]; }
  size_t result_bytes() const { return result_bytes_; }

  double fma_cycles_per_element() const;

  /// False if a step calls the C library for each element.
  bool is_vectorized() const;

  /// Fills a dense rows x columns result, which may be the memory of a dense input of the same width.
  void run(std::span<const ElementRows> inputs, std::byte* result, size_t rows, size_t columns) const;

 private:
  class Compiler;

  /// The buffers share it. The fewer they are, the longer is a block.
  static constexpr size_t kStackBytes = size_t{24} << 10;
  static constexpr size_t kLargestBufferBytes = 4096;
  static constexpr size_t kMostValues = 128;

  // Values are numbered, the inputs first.

  struct Constant {
    alignas(kMostVectorBytes) std::array<std::byte, kMostVectorBytes> lanes;
    size_t value;
  };

  struct Step {
    PrimitiveLoop loop;
    ops::Primitive primitive;
    std::array<size_t, PrimitiveCall::kMostOperands> operands;  ///< The last repeats to fill the list.
    size_t value;
    size_t buffer = 0;
  };

  std::vector<size_t> inputs_;
  std::vector<size_t> input_bytes_;
  std::vector<Constant> constants_;
  std::vector<Step> steps_;
  size_t result_bytes_ = 0;
  size_t buffer_bytes_ = 0;
  size_t block_ = 0;  // In elements.
  size_t lanes_ = 1;  // A power of two, and a multiple of every loop's.
};

}  // namespace graphopt::cpu
