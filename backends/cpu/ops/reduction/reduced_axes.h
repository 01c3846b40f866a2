#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/select/registry.h"
#include "ops/reduction/reductions.h"

namespace graphopt::cpu {

/// The first and the last reduced axis of a float32 reduction, if it reduces all axes between them.
inline std::optional<std::pair<size_t, size_t>> reduced_span(const Node& node,
                                                             const ops::Reduction& reduction) {
  const ir::Value* axes = node.input(1);
  if (node.output()->type().element() != ElementType::Float32 ||
      (axes != nullptr && !axes->fact().is_known())) {
    return std::nullopt;
  }
  const std::vector<bool> reduced = reduction.reduced_axes(
      node.input(0)->type().rank(), axes != nullptr ? axes->fact().known_tensor() : Tensor());
  const auto first = std::ranges::find(reduced, true);
  const auto end = std::find(first, reduced.end(), false);
  if (first == end || std::find(end, reduced.end(), true) != reduced.end()) return std::nullopt;
  return std::pair<size_t, size_t>(first - reduced.begin(), end - reduced.begin() - 1);
}

}  // namespace graphopt::cpu
