#include "passes/precision/min_cut.h"

#include <algorithm>
#include <cstdint>

namespace graphopt::passes {

size_t MinCut::add_member() {
  leaving_.emplace_back();
  return leaving_.size() - 1;
}

void MinCut::connect(size_t from, size_t to, size_t capacity) {
  leaving_[from].push_back(edges_.size());
  leaving_[to].push_back(edges_.size() + 1);
  edges_.insert(edges_.end(), {{to, capacity}, {from, 0}});
}

// Whatever passes from one member to another goes through one edge, which costs 1 to cut.
void MinCut::add_group(const std::vector<size_t>& members) {
  if (std::ranges::min(members) == std::ranges::max(members)) return;
  constexpr size_t kUnbounded = SIZE_MAX / 2;
  const size_t entry = add_member();
  const size_t exit = add_member();
  connect(entry, exit, 1);
  for (const size_t member : members) {
    connect(member, entry, kUnbounded);
    connect(exit, member, kUnbounded);
  }
}

/// Sends one unit along a path that begins with this edge. If there is none, what it reached stays marked: no
/// later path can lead through there.
bool MinCut::augment(size_t first_edge, std::vector<bool>& is_reached) {
  struct Step {
    size_t edge;
    size_t previous;
  };
  std::vector<Step> steps;
  const auto follow = [&](size_t edge, size_t previous) {
    if (edges_[edge].capacity == 0 || is_reached[edges_[edge].to]) return;
    is_reached[edges_[edge].to] = true;
    steps.push_back({edge, previous});
  };
  follow(first_edge, SIZE_MAX);
  for (size_t i = 0; i < steps.size(); ++i) {
    const size_t member = edges_[steps[i].edge].to;
    if (member != kSecondSide) {
      for (const size_t edge : leaving_[member]) follow(edge, i);
      continue;
    }
    for (size_t back = i; back != SIZE_MAX; back = steps[back].previous) {
      --edges_[steps[back].edge].capacity;
      ++edges_[steps[back].edge ^ 1].capacity;
    }
    for (const Step& step : steps) is_reached[edges_[step.edge].to] = false;
    return true;
  }
  return false;
}

std::vector<bool> MinCut::solve() && {
  std::vector<bool> is_reached(leaving_.size());
  is_reached[kFirstSide] = true;
  for (const size_t edge : leaving_[kFirstSide]) {
    while (augment(edge, is_reached)) {
    }
  }
  return is_reached;
}

}  // namespace graphopt::passes
