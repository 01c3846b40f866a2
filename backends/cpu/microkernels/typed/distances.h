#pragma once

#include <cstddef>

namespace graphopt::cpu {

/// Dense matrices, as for a GEMM.
template <class Real>
struct Distances {
  const Real* a;
  const Real* b;
  Real* result;
  size_t rows;
  size_t depth;
  size_t columns;
};

void squared_distances(const Distances<float>& problem);
void squared_distances(const Distances<double>& problem);

}  // namespace graphopt::cpu
