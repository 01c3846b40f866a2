#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace graphopt::runtime {

/// Memory that is needed from one step to another, both included.
struct Lifetime {
  size_t bytes;
  size_t first_step;
  size_t last_step;
};

struct ArenaLayout {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

/// Places the largest first, each in the tightest gap among those that live at the same time.
ArenaLayout pack_arena(std::span<const Lifetime> lifetimes);

/// Places them one after the other.
ArenaLayout stack_arena(std::span<const Lifetime> lifetimes);

/// One run's working memory. It grows to the largest plan that it has served.
class Arena {
 public:
  std::byte* reserve(size_t bytes);

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

}  // namespace graphopt::runtime
