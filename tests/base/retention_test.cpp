#include "base/retention.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace graphopt {
namespace {

constexpr size_t kMegabyte = size_t{1} << 20;

TEST(Retention, KeepsNothingOfOneHugeRun) {
  Retention retention;
  EXPECT_EQ(retention.keep_after(10 * kMegabyte), 10 * kMegabyte);
  EXPECT_EQ(retention.keep_after(500 * kMegabyte), 500 * kMegabyte);
  EXPECT_EQ(retention.keep_after(10 * kMegabyte), 10 * kMegabyte);
}

TEST(Retention, KeepsWhatRecursUntilAPeriodDoesWithoutIt) {
  Retention retention;
  for (const size_t needed : {100, 10, 100}) retention.keep_after(needed * kMegabyte);
  EXPECT_EQ(retention.keep_after(10 * kMegabyte), 100 * kMegabyte);
  retention.keep_after(900 * kMegabyte);
  EXPECT_EQ(retention.keep_after(10 * kMegabyte), 100 * kMegabyte);
  for (size_t run = 0; run < 2 * Retention::kPeriod; ++run) retention.keep_after(10 * kMegabyte);
  EXPECT_EQ(retention.keep_after(10 * kMegabyte), 10 * kMegabyte);
}

TEST(Retention, AStreamOfMixedSizesFaultsLittleIn) {
  std::mt19937 random(1);
  Retention retention;
  size_t kept = 0;
  size_t faulted = 0;
  size_t used = 0;
  for (int run = 0; run < 5000; ++run) {
    const size_t needed = (1 + random() % 200) * kMegabyte;
    faulted += needed - std::min(needed, kept);
    used += needed;
    kept = retention.keep_after(needed);
    ASSERT_GE(kept, needed);
  }
  EXPECT_LT(faulted, used / 200);
}

}  // namespace
}  // namespace graphopt
