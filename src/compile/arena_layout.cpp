#include "compile/arena_layout.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <queue>
#include <set>

#include "base/fail.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::compiler {
namespace {

size_t end_of(size_t offset, const Lifetime& lifetime) {
  const size_t end = offset + round_up(lifetime.bytes, kAlignment);
  if (end > SIZE_MAX / 2) fail(ErrorCode::OutOfMemory, "the tensors need more memory than can be addressed");
  return end;
}

template <class Less>
std::vector<size_t> sorted_indices(size_t count, Less less) {
  std::vector<size_t> indices(count);
  std::iota(indices.begin(), indices.end(), size_t{0});
  std::ranges::stable_sort(indices, less);
  return indices;
}

/// For each lifetime, those that overlap it and are placed before it. A sweep keeps a chain linear.
template <class Precedes>
std::vector<std::vector<size_t>> find_obstacles(std::span<const Lifetime> lifetimes, Precedes precedes) {
  std::vector<std::vector<size_t>> obstacles(lifetimes.size());
  std::vector<size_t> live;
  const auto starts_earlier = [&](size_t a, size_t b) {
    return lifetimes[a].first_step < lifetimes[b].first_step;
  };
  for (const size_t next : sorted_indices(lifetimes.size(), starts_earlier)) {
    std::erase_if(live, [&](size_t i) { return lifetimes[i].last_step < lifetimes[next].first_step; });
    for (const size_t other : live) {
      if (precedes(other, next)) {
        obstacles[next].push_back(other);
      } else {
        obstacles[other].push_back(next);
      }
    }
    live.push_back(next);
  }
  return obstacles;
}

ArenaLayout pack_by_priority(std::span<const Lifetime> lifetimes, const std::vector<double>& priorities) {
  const auto precedes = [&](size_t a, size_t b) {
    return priorities[a] != priorities[b] ? priorities[a] > priorities[b] : a < b;
  };
  std::vector<std::vector<size_t>> obstacles = find_obstacles(lifetimes, precedes);

  ArenaLayout layout{std::vector<size_t>(lifetimes.size())};
  for (const size_t next : sorted_indices(lifetimes.size(), precedes)) {
    std::ranges::sort(obstacles[next], {}, [&](size_t i) { return layout.offsets[i]; });
    size_t free_from = 0;
    size_t best_gap = SIZE_MAX;
    size_t& offset = layout.offsets[next];
    for (const size_t obstacle : obstacles[next]) {
      const size_t start = layout.offsets[obstacle];
      if (start >= end_of(free_from, lifetimes[next]) && start - free_from < best_gap) {
        best_gap = start - free_from;
        offset = free_from;
      }
      free_from = std::max(free_from, end_of(start, lifetimes[obstacle]));
    }
    if (best_gap == SIZE_MAX) offset = free_from;
    layout.bytes = std::max(layout.bytes, end_of(offset, lifetimes[next]));
  }
  return layout;
}

/// Whether so many live together that listing the pairs would take far more than linear time.
bool is_crowded(std::span<const Lifetime> lifetimes) {
  constexpr size_t kMostMeanObstacles = 128;
  std::vector<size_t> firsts;
  for (const Lifetime& lifetime : lifetimes) firsts.push_back(lifetime.first_step);
  std::ranges::sort(firsts);
  size_t pairs = 0;
  for (const Lifetime& lifetime : lifetimes)
    pairs += std::ranges::upper_bound(firsts, lifetime.last_step) -
             std::ranges::lower_bound(firsts, lifetime.first_step);
  return pairs > kMostMeanObstacles * lifetimes.size();
}

/// The free stretches of an arena. The last has no end.
class FreeList {
 public:
  FreeList() { add(0, SIZE_MAX); }

  /// From the start of the smallest stretch that is large enough.
  size_t take(size_t bytes) {
    const auto [size, begin] = *by_size_.lower_bound({bytes, 0});
    remove(begin);
    if (size > bytes) add(begin + bytes, begin + size);
    return begin;
  }

  void release(size_t begin, size_t end) {
    if (ends_.contains(end)) end = remove(end);
    if (const auto after = ends_.lower_bound(begin);
        after != ends_.begin() && std::prev(after)->second == begin) {
      begin = std::prev(after)->first;
      remove(begin);
    }
    add(begin, end);
  }

 private:
  void add(size_t begin, size_t end) {
    ends_.emplace(begin, end);
    by_size_.emplace(end - begin, begin);
  }

  /// Returns its end.
  size_t remove(size_t begin) {
    const size_t end = ends_.extract(begin).mapped();
    by_size_.erase({end - begin, begin});
    return end;
  }

  std::map<size_t, size_t> ends_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

/// Best fit in the order of the steps, as an allocator would place them.
ArenaLayout pack_in_step_order(std::span<const Lifetime> lifetimes) {
  const auto starts_earlier = [&](size_t a, size_t b) {
    return std::pair(lifetimes[a].first_step, lifetimes[b].bytes) <
           std::pair(lifetimes[b].first_step, lifetimes[a].bytes);
  };
  const auto ends_later = [&](size_t a, size_t b) { return lifetimes[a].last_step > lifetimes[b].last_step; };
  ArenaLayout layout{std::vector<size_t>(lifetimes.size())};
  std::priority_queue<size_t, std::vector<size_t>, decltype(ends_later)> live(ends_later);
  FreeList free;
  for (const size_t next : sorted_indices(lifetimes.size(), starts_earlier)) {
    if (lifetimes[next].bytes == 0) continue;
    for (; !live.empty() && lifetimes[live.top()].last_step < lifetimes[next].first_step; live.pop())
      free.release(layout.offsets[live.top()], end_of(layout.offsets[live.top()], lifetimes[live.top()]));
    layout.offsets[next] = free.take(end_of(0, lifetimes[next]));
    layout.bytes = std::max(layout.bytes, end_of(layout.offsets[next], lifetimes[next]));
    live.push(next);
  }
  return layout;
}

}  // namespace

ArenaLayout pack_arena(std::span<const Lifetime> lifetimes) {
  if (is_crowded(lifetimes)) return pack_in_step_order(lifetimes);
  constexpr size_t kMostTries = 32;
  constexpr size_t kMostPlacements = 20'000;
  constexpr double kPromotion = 1.5;
  std::vector<double> priorities;
  for (const Lifetime& lifetime : lifetimes) priorities.push_back(static_cast<double>(lifetime.bytes));
  ArenaLayout best = pack_by_priority(lifetimes, priorities);
  ArenaLayout last = best;
  const size_t live = most_live_bytes(lifetimes);
  const size_t good_enough = live + live / 50;
  for (size_t tries = 1;
       best.bytes > good_enough && tries < std::min(kMostTries, kMostPlacements / lifetimes.size());
       ++tries) {
    for (size_t i = 0; i < lifetimes.size(); ++i) {
      if (last.offsets[i] + lifetimes[i].bytes > good_enough) priorities[i] *= kPromotion;
    }
    last = pack_by_priority(lifetimes, priorities);
    if (last.bytes < best.bytes) best = last;
  }
  return best;
}

size_t most_live_bytes(std::span<const Lifetime> lifetimes) {
  std::map<size_t, int64_t> changes;
  for (const auto& [bytes, first_step, last_step] : lifetimes) {
    changes[first_step] += static_cast<int64_t>(bytes);
    changes[last_step + 1] -= static_cast<int64_t>(bytes);
  }
  int64_t live = 0;
  int64_t most = 0;
  for (const auto& [step, change] : changes) most = std::max(most, live += change);
  return most;
}

ArenaLayout stack_arena(std::span<const Lifetime> lifetimes) {
  ArenaLayout layout;
  for (const Lifetime& lifetime : lifetimes) {
    layout.offsets.push_back(layout.bytes);
    layout.bytes = end_of(layout.bytes, lifetime);
  }
  return layout;
}

}  // namespace graphopt::compiler
