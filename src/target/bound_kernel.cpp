#include "target/bound_kernel.h"

#include <algorithm>
#include <iterator>

namespace graphopt::target {

BoundKernel& BoundKernel::then(BoundKernel next) {
  std::ranges::move(next.phases, std::back_inserter(phases));
  scratch_bytes = std::max(scratch_bytes, next.scratch_bytes);
  return *this;
}

}  // namespace graphopt::target
