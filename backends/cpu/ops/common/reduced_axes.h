#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "cpu/select/family.h"
#include "ops/reduction/reductions.h"

namespace graphopt::cpu {

/// The first and the last folded axis of a float32 reduction, if it folds all between them.
inline std::optional<std::pair<size_t, size_t>> folded_span(const Node& node,
                                                            const ops::Reduction& reduction) {
  const ir::Value* axes = node.input(1);
  if (node.output()->type().element() != ElementType::Float32 ||
      (axes != nullptr && !axes->fact().is_known())) {
    return std::nullopt;
  }
  const std::vector<bool> folded = reduction.reduced_axes(
      node.input(0)->type().rank(), axes != nullptr ? axes->fact().known_tensor() : Tensor());
  const auto first = std::ranges::find(folded, true);
  const auto end = std::find(first, folded.end(), false);
  if (first == end || std::find(end, folded.end(), true) != folded.end()) return std::nullopt;
  return std::pair<size_t, size_t>(first - folded.begin(), end - folded.begin() - 1);
}

}  // namespace graphopt::cpu
