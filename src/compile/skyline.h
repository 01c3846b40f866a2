#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "base/small_vector.h"

namespace graphopt::compiler {

/// The topmost block at each step, while blocks are stacked from the bottom up.
class Skyline {
 public:
  /// Lays a block over these steps, both included, and returns the blocks that it rests on.
  SmallVector<size_t, 2> cover(size_t first_step, size_t last_step, size_t block) {
    const auto end = split_at(last_step + 1);
    const auto begin = split_at(first_step);
    SmallVector<size_t, 2> below;
    for (auto stretch = begin; stretch != end; ++stretch) {
      if (stretch->second != kGround) below.push_back(stretch->second);
    }
    tops_.erase(std::next(begin), end);
    begin->second = block;
    return below;
  }

 private:
  static constexpr size_t kGround = SIZE_MAX;

  std::map<size_t, size_t>::iterator split_at(size_t step) {
    return tops_.try_emplace(step, std::prev(tops_.upper_bound(step))->second).first;
  }

  std::map<size_t, size_t> tops_{{0, kGround}};  // By the step at which a stretch begins.
};

}  // namespace graphopt::compiler
