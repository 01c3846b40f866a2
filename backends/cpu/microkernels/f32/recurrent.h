#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/microkernels/f32/gemm.h"

// The inner loops of a recurrent layer's step.

namespace graphopt::cpu::recurrent {

inline constexpr size_t kMostGates = 4;

/// One row times the same panel of several gates, which follow each other in memory.
struct RowProduct {
  const float* row;
  size_t depth;
  gemm::PanelB first;
  size_t gates;
  float* sums;  ///< The products are added to these.
  size_t gate_step;
};

/// It gives the bits of gemm::multiply, whose tile of one row has too few sums to keep the FMA units busy.
void multiply_row(const RowProduct& product);

template <class Element>
struct RowsOf {
  Element* data = nullptr;
  size_t row_step = 0;

  RowsOf at(size_t row, size_t column = 0) const { return {data + row * row_step + column, row_step}; }
  operator RowsOf<const float>() const { return {data, row_step}; }
};
using Source = RowsOf<const float>;
using Target = RowsOf<float>;

struct Extent {
  size_t rows;
  size_t columns;
};

// The result of these may be one of the operands.

/// gate * a
void gate(Source gate, Source a, Target result, Extent extent);

/// gate * a + b
void gate_and_add(Source gate, Source a, Source b, Target result, Extent extent);

/// gate * a + (1 - gate) * b
void mix(Source gate, Source a, Source b, Target result, Extent extent);

}  // namespace graphopt::cpu::recurrent
