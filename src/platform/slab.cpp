#include "platform/slab.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "platform/memory.h"

namespace graphopt {

void* Slab::take(size_t bytes) {
  if (kIsMemoryWatched) return ::operator new(bytes);
  if (void* block = free_) {
    std::memcpy(static_cast<void*>(&free_), block, sizeof(free_));
    return block;
  }
  if (left_ == 0) {
    constexpr size_t kMostDoublings = 13;
    const size_t count = size_t{4} << std::min(chunks_.size(), kMostDoublings);
    const ScopedMemoryLimit for_tensors_alone(0);
    next_ = chunks_.emplace_back(allocate_lasting_bytes(count * bytes)).get();
    left_ = count;
  }
  --left_;
  return std::exchange(next_, next_ + bytes);
}

void Slab::give_back(void* block) {
  if (kIsMemoryWatched) return ::operator delete(block);
  std::memcpy(block, static_cast<const void*>(&free_), sizeof(free_));
  free_ = block;
}

}  // namespace graphopt
