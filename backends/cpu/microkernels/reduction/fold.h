#pragma once

#include <graphopt/tensor.h>

#include <cstdint>

#include "cpu/microkernels/reduction/rows.h"

namespace graphopt::cpu {

/// A way to reduce each row to one total.
struct Fold {
  /// What is summed: the element, or a function of its difference from the row's centre.
  enum class Term : uint8_t { Element, Abs, Square, Exp };

  Monoid monoid;
  ElementType element;
  ElementType total;  ///< The element's type, or for a sum or a product the 64-bit one of its kind.
  Term term = Term::Element;
};

/// `totals` has room for kTileRows, and may be written past the last row. Term::Element reads no `centres`.
using FoldRows = void (*)(const void* x, RowSpan rows, const float* centres, void* totals);

/// Null if there is none.
FoldRows fold_microkernel(const Fold& fold);

}  // namespace graphopt::cpu
