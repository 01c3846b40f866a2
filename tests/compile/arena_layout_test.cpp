#include "compile/arena_layout.h"

#include <gtest/gtest.h>

#include <random>

#include "platform/memory.h"

namespace graphopt::compiler {
namespace {

TEST(CrowdedArena, KeepsLiveTensorsApartAndReusesTheRest) {
  std::mt19937 random(1);
  std::vector<Lifetime> lifetimes(1500);
  for (size_t step = 0; step < lifetimes.size(); ++step)
    lifetimes[step] = {random() % 20 * kAlignment, step, step + random() % 500};
  const ArenaLayout layout = pack_arena(lifetimes);
  for (size_t a = 0; a < lifetimes.size(); ++a) {
    const size_t end = layout.offsets[a] + lifetimes[a].bytes;
    ASSERT_LE(end, layout.bytes);
    for (size_t b = a + 1; b < lifetimes.size() && b <= lifetimes[a].last_step; ++b) {
      ASSERT_GE(std::max(layout.offsets[a], layout.offsets[b]),
                std::min(end, layout.offsets[b] + lifetimes[b].bytes));
    }
  }
  EXPECT_LT(layout.bytes, most_live_bytes(lifetimes) * 5 / 4);
}

}  // namespace
}  // namespace graphopt::compiler
