#pragma once

#include <graphopt/tensor.h>

#include "cpu/microkernels/reduction/rows.h"

namespace graphopt::cpu {

struct ScanOrder {
  bool exclusive;
  bool reverse;
};

/// Writes each row's running totals. They begin at its element of `carries`, unless that is null. `y` is not
/// `x`.
using ScanRows = void (*)(const void* x, RowSpan rows, ScanOrder order, const void* carries, void* y);

/// The type of a scan's totals and carries.
inline ElementType scan_total_type(ElementType element) {
  return element == ElementType::Float32 ? ElementType::Float64 : element;
}

/// For a sum or a product. Null if there is none for the type.
ScanRows scan_microkernel(Monoid monoid, ElementType element);

}  // namespace graphopt::cpu
