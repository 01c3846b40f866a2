#include "tools/select/estimate.h"

#include <gtest/gtest.h>

#include <random>

namespace graphopt::tools {
namespace {

TEST(Estimate, StudentsTMatchesThePublishedTables) {
  EXPECT_NEAR(student_t(1, 0.99), 63.657, 1e-3);
  EXPECT_NEAR(student_t(2, 0.9), 2.920, 1e-3);
  EXPECT_NEAR(student_t(3, 0.99), 5.841, 1e-3);
  EXPECT_NEAR(student_t(10, 0.95), 2.228, 1e-3);
  EXPECT_NEAR(student_t(30, 0.999), 3.646, 1e-3);
}

TEST(Estimate, OneBusySpellMovesNothing) {
  const Estimate calm = trimmed_mean({1, 2, 3, 4, 5, 6, 7, 8}, 0.99);
  const Estimate disturbed = trimmed_mean({1, 2, 3, 4, 5, 6, 7, 800}, 0.99);
  EXPECT_EQ(disturbed.value, 4.5);
  EXPECT_EQ(disturbed.high, calm.high);
}

TEST(Estimate, IntervalsHoldTheTruthAsOftenAsTheySay) {
  constexpr int kTries = 4000;
  std::mt19937_64 random(1);
  std::student_t_distribution heavy_tails(3.0);
  for (const size_t count : {4, 8, 24}) {
    int misses = 0;
    for (int i = 0; i < kTries; ++i) {
      std::vector<double> samples(count);
      for (double& sample : samples) sample = heavy_tails(random);
      const auto [value, low, high] = trimmed_mean(samples, 0.95);
      misses += low > 0 || high < 0 ? 1 : 0;
    }
    EXPECT_NEAR(misses, 0.05 * kTries, 0.02 * kTries) << count << " samples";
  }
}

}  // namespace
}  // namespace graphopt::tools
