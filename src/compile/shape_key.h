#pragma once

#include <graphopt/tensor.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/format.h"

namespace graphopt::compiler {

/// The input shapes, in the model's order. It borrows them, so that a run finds its plan without allocating.
using ShapeKey = std::span<const Shape* const>;

inline std::vector<Shape> copy_shapes(ShapeKey key) {
  std::vector<Shape> copies;
  for (const Shape* shape : key) copies.push_back(*shape);
  return copies;
}

inline bool matches(const std::vector<Shape>& shapes, ShapeKey key) {
  return std::ranges::equal(shapes, key,
                            [](const Shape& kept, const Shape* asked) { return kept == *asked; });
}

inline std::string join_shapes(ShapeKey key) {
  std::vector<std::string> runs;  // A decoder has dozens of equal ones.
  for (auto first = key.begin(); first != key.end();) {
    auto end = std::find_if(first, key.end(), [&](const Shape* shape) { return *shape != **first; });
    if (end - first < 4) end = first + 1;
    runs.push_back(end - first > 1 ? text("{} ({} times)", **first, end - first) : to_string(**first));
    first = end;
  }
  return join(runs, ", ");
}

}  // namespace graphopt::compiler
