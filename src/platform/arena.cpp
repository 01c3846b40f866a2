#include "platform/arena.h"

#include <algorithm>
#include <utility>

#include "base/rounding.h"
#include "platform/memory.h"

namespace graphopt {
namespace {

constexpr size_t kSmallestMappedArena = size_t{64} << 10;

}  // namespace

std::byte* Arena::reserve(size_t bytes) {
  if (data() == nullptr || bytes > capacity()) {
    check_memory_limit(bytes);
    block_.reset();  // The old and the new need not both fit.
    if (bytes < kSmallestMappedArena || kIsMemoryWatched) {
      block_ = allocate_bytes(bytes);
      block_bytes_ = bytes;
    } else {
      mapping_.grow(bytes);
    }
  }
  needed_ = std::max(needed_, bytes);
  return data();
}

void Arena::end_run() {
  const size_t kept = retention_.keep_after(std::exchange(needed_, 0));
  mapping_.shrink(round_up(std::max<size_t>(kept, 1), kHugePage));
}

void Arena::touch() { std::fill_n(data(), capacity(), std::byte{0}); }

}  // namespace graphopt
