#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>

namespace graphopt {

/// A vector that holds its first `kInline` elements without allocating.
template <class T, size_t kInline>
using SmallVector = absl::InlinedVector<T, kInline>;

}  // namespace graphopt
