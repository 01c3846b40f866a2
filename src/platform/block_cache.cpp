#include "platform/block_cache.h"

#include <malloc.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "platform/memory.h"

namespace graphopt {
namespace {

constexpr size_t kSmallestCachedBlock = size_t{1} << 20;

/// From this size on, malloc maps new pages each time, and huge ones fault in far sooner.
constexpr size_t kAlwaysMapped = size_t{32} << 20;

thread_local BlockCache* current_block_cache = nullptr;

}  // namespace

struct BlockCache::Lent {
  ~Lent() {
    if (const auto owner = cache.lock()) owner->take_back(block);
  }

  Blocks block;  // A list of one, so that returning it allocates nothing.
  std::weak_ptr<BlockCache> cache;
};

/// The smallest that is large enough, if half of it would be used. Or else the largest that is too small.
BlockCache::Blocks::iterator BlockCache::spare_for(size_t bytes) {
  auto fitting = spare_.end();
  auto smaller = spare_.end();
  for (auto block = spare_.begin(); block != spare_.end(); ++block) {
    const size_t size = block->size();
    if (size < bytes && (smaller == spare_.end() || size > smaller->size())) smaller = block;
    if (size >= bytes && size / 2 <= bytes && (fitting == spare_.end() || size < fitting->size()))
      fitting = block;
  }
  return fitting != spare_.end() ? fitting : smaller;
}

std::shared_ptr<std::byte> BlockCache::take(size_t bytes) {
  check_memory_limit(bytes);
  const auto lent = std::make_shared<Lent>();
  const std::scoped_lock lock(mutex_);
  if (const auto spare = spare_for(bytes); spare != spare_.end()) {
    spare_bytes_ -= spare->size();
    lent->block.splice(lent->block.end(), spare_, spare);
    lent->block.front().grow(bytes);
  } else {
    lent->block.emplace_back(bytes);
  }
  taken_bytes_ += lent->block.front().size();
  lent->cache = weak_from_this();
  return {lent, lent->block.front().data()};
}

/// Enough for one block of each size, where each is half the one before.
size_t BlockCache::most_spare_bytes() const { return 2 * std::max(kept_bytes_, taken_bytes_); }

void BlockCache::move_excess_to(Blocks& excess) {
  while (spare_bytes_ > most_spare_bytes()) {
    spare_bytes_ -= spare_.back().size();
    excess.splice(excess.end(), spare_, std::prev(spare_.end()));
  }
}

// It does not wait, as in a child of fork() the thread that holds the lock may be gone.
void BlockCache::take_back(Blocks& block) noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || block.front().size() > most_spare_bytes()) return;
  spare_bytes_ += block.front().size();
  spare_.splice(spare_.begin(), block);
  move_excess_to(block);
}

void BlockCache::end_run() {
  Blocks excess;  // Unmapped after the lock.
  const std::scoped_lock lock(mutex_);
  kept_bytes_ = retention_.keep_after(std::exchange(taken_bytes_, 0));
  move_excess_to(excess);
}

size_t BlockCache::spare_bytes() const {
  const std::scoped_lock lock(mutex_);
  return spare_bytes_;
}

ScopedBlockCache::ScopedBlockCache(BlockCache* cache) : outer_(std::exchange(current_block_cache, cache)) {}

ScopedBlockCache::~ScopedBlockCache() { current_block_cache = outer_; }

std::shared_ptr<std::byte> allocate_tensor_bytes(size_t count) {
  if (count >= kSmallestCachedBlock && current_block_cache != nullptr && !kIsMemoryWatched)
    return current_block_cache->take(count);
  return count < kAlwaysMapped ? allocate_bytes(count) : allocate_lasting_bytes(count);
}

void trim_heap() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace graphopt
