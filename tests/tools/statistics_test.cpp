#include "tools/quantize/statistics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace graphopt::tools {
namespace {

Histogram histogram_of(const std::vector<float>& values) {
  Range range;
  range.widen(values);
  Histogram histogram(range);
  histogram.count(values);
  return histogram;
}

TEST(Range, HoldsZeroAndNothingInfinite) {
  Range range;
  range.widen(std::vector<float>{3, INFINITY, 5, NAN, -INFINITY});
  EXPECT_EQ(range.least, 0);
  EXPECT_EQ(range.greatest, 5);
}

TEST(Histogram, CutsThePercentileFromEachEndWhateverTheZeros) {
  std::vector<float> values(1'000'000);
  for (int i = 0; i <= 10'000; ++i) values[i] = static_cast<float>(i - 2000);
  const Histogram histogram = histogram_of(values);
  EXPECT_NEAR(histogram.central(99).least, -1900, 4);
  EXPECT_NEAR(histogram.central(99).greatest, 7900, 4);
  EXPECT_EQ(histogram.central(100).least, -2000);
  EXPECT_EQ(histogram.central(100).greatest, 8000);
}

TEST(Histogram, EntropyDropsAnOutlierAndKeepsAnEvenSpread) {
  std::mt19937 random(1);
  const auto unit = [&] { return static_cast<float>(random()) / static_cast<float>(std::mt19937::max()); };
  std::vector<float> even(200'000);
  std::vector<float> peaked(even.size());
  for (float& value : even) value = unit();
  for (float& value : peaked) value = unit() + unit() + unit() - 1.5F;
  peaked[0] = 60;
  EXPECT_GT(histogram_of(even).most_informative().greatest, 0.98);
  const Range range = histogram_of(peaked).most_informative();
  EXPECT_LT(range.least, -1.3);
  EXPECT_GT(range.greatest, 1.3);
  EXPECT_LT(range.greatest, 15);
}

TEST(Histogram, OfZerosHasAnEmptyRange) {
  EXPECT_EQ(histogram_of({0, 0}).central(99).span(), 0);
  EXPECT_EQ(histogram_of({0, 0}).most_informative().span(), 0);
}

}  // namespace
}  // namespace graphopt::tools
