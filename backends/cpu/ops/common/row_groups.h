#pragma once

#include <algorithm>

#include "base/sizes.h"
#include "cpu/microkernels/f32/reduce.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "threading/workers.h"

namespace graphopt::cpu {

/// Shares out the lines along the middle factor of `split`: calls body(offset, first line, lines).
template <class Body>
void for_each_group_of_lines(const ops::AxisSplit& split, Workers workers, const Body& body) {
  const size_t length = split.length;
  const size_t inner = split.inner;
  workers.split(split.outer * inner, divide_up(kElementsPerThread, length), [&](size_t line, size_t end) {
    while (line < end) {
      const size_t count = inner == 1 ? end - line : std::min(end - line, inner - line % inner);
      body(line / inner * length * inner + line % inner, line, Lines{count, length, inner});
      line += count;
    }
  });
}

}  // namespace graphopt::cpu
