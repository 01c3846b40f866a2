#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <vector>

#include "gpu/codegen/generator.h"
#include "gpu/common/driver.h"

namespace graphopt::gpu {

/// Every way to run a node on the device, the most promising first.
inline std::vector<Candidate> candidates_for(const ir::Node& node, const Driver& driver) {
  std::vector<Candidate> candidates;
  for (const auto& library : driver.libraries())
    std::ranges::move(library->candidates(node), std::back_inserter(candidates));
  if (generator_refusal(node).empty())
    std::ranges::move(generated_candidates(node), std::back_inserter(candidates));
  // With free sizes, only tuning chooses what would call a compiler for each new length.
  if (has_free_extents(node))
    std::ranges::stable_partition(candidates, std::logical_not{}, &Candidate::compiles_for_each_shape);
  return candidates;
}

}  // namespace graphopt::gpu
