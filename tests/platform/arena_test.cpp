#include "platform/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>

#include "platform/block_cache.h"
#include "platform/memory.h"

namespace graphopt {
namespace {

TEST(Mapping, KeepsItsPagesAsItGrowsAndShrinks) {
  constexpr size_t kFilled = 100'000;
  Mapping mapping(kFilled);
  std::fill_n(mapping.data(), kFilled, std::byte{7});
  for (const size_t size : {2 * kFilled, kHugePage + 1, 5 * kHugePage}) {
    mapping.grow(size);
    ASSERT_GE(mapping.size(), size);
    mapping.data()[size - 1] = std::byte{1};
  }
  EXPECT_EQ(reinterpret_cast<uintptr_t>(mapping.data()) % kHugePage, 0);
  mapping.shrink(kFilled);
  EXPECT_LT(mapping.size(), 2 * kFilled);
  EXPECT_EQ(std::count(mapping.data(), mapping.data() + kFilled, std::byte{7}), kFilled);
}

TEST(Arena, ShrinksToTheMostThatTheWholeRunNeeded) {
  if (kIsMemoryWatched) GTEST_SKIP() << "the arena stays in the heap";
  Arena arena;
  for (int run = 0; run < 3; ++run) {
    for (const size_t pages : {1, 30, 2}) arena.reserve(pages * kHugePage);
    arena.end_run();
    EXPECT_EQ(arena.capacity(), 30 * kHugePage);
  }
  std::byte* memory = arena.reserve(2 * kHugePage);
  memory[2 * kHugePage - 1] = std::byte{7};
  arena.end_run();
  EXPECT_EQ(arena.capacity(), 2 * kHugePage);
  EXPECT_EQ(memory[2 * kHugePage - 1], std::byte{7});
}

TEST(BlockCache, LendsAFreedBlockAgainButNeverOneInUse) {
  const auto cache = std::make_shared<BlockCache>();
  auto first = cache->take(kHugePage);
  const std::byte* address = first.get();
  const auto second = cache->take(kHugePage);
  EXPECT_NE(second.get(), address);
  cache->end_run();
  first.reset();
  EXPECT_EQ(cache->spare_bytes(), kHugePage);
  EXPECT_EQ(cache->take(kHugePage - 1).get(), address);
}

TEST(BlockCache, KeepsNoHugeBlockAfterASmallRun) {
  for (const bool is_freed_late : {false, true}) {
    const auto cache = std::make_shared<BlockCache>();
    auto huge = cache->take(20 * kHugePage);
    cache->end_run();
    if (!is_freed_late) huge.reset();
    auto small = cache->take(kHugePage);
    cache->end_run();
    small.reset();
    huge.reset();
    EXPECT_EQ(cache->spare_bytes(), kHugePage);
  }
}

TEST(BlockCache, ABlockOutlivesIt) {
  const auto block = std::make_shared<BlockCache>()->take(kHugePage);
  std::fill_n(block.get(), kHugePage, std::byte{7});
  EXPECT_EQ(block.get()[kHugePage - 1], std::byte{7});
}

}  // namespace
}  // namespace graphopt
