#pragma once

#include <array>
#include <cstddef>

#include "ops/elementwise/formula.h"

// A loop for each primitive of formulas and each element type.

namespace graphopt::cpu {

/// Of the widest instruction set.
inline constexpr size_t kMostVectorBytes = 64;

/// Elements to read. With a step of 0 one element repeats, and must fill kMostVectorBytes.
struct ElementStream {
  const std::byte* data;
  size_t step;  ///< 0 or 1.
};

struct PrimitiveCall {
  static constexpr size_t kMostOperands = 4;

  ops::Primitive primitive;
  std::array<ElementStream, kMostOperands> operands;
  std::byte* result;  ///< May be the memory of an operand of the same width.
  size_t count;       ///< A multiple of the loop's lanes, so that no loop needs a tail.
};

/// Conditions are bytes, of which any but 0 is true.
struct PrimitiveLoop {
  void (*run)(const PrimitiveCall& call) = nullptr;  ///< Null where there is no loop.
  size_t lanes = 1;
  double fma_cycles = 0;  ///< For each `lanes` elements.
};

/// For the primitives that round correctly, on operands of that type.
PrimitiveLoop arithmetic_loop(ops::Primitive primitive, ElementType type);

/// select(a < b, c, d) in one pass, or with <=, on four operands of a floating-point type.
PrimitiveLoop choice_loop(ops::Primitive comparison, ElementType type);

PrimitiveLoop convert_loop(ElementType from, ElementType to);

/// For the transcendental primitives, within a few ulp over the whole range. Pow is the exception: it takes
/// float64 alone, and its result is only good enough to be rounded to float32.
PrimitiveLoop function_loop(ops::Primitive primitive, ElementType type);

}  // namespace graphopt::cpu
