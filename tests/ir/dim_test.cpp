#include "ir/dim.h"

#include <array>
#include <random>
#include <utility>

#include "common/dim_values.h"
#include "common/expectations.h"

namespace graphopt::ir {
namespace {

int64_t floor_quotient(int64_t a, int64_t b) { return (a - (a % b + b) % b) / b; }

constexpr std::array<std::pair<int64_t, int64_t>, 7> kPoints{
    {{0, 0}, {0, 5}, {1, 1}, {2, 0}, {3, 8}, {7, 7}, {13, 4}}};

/// An expression, and what integer arithmetic makes of it at each point.
struct Sample {
  Dim dim;
  std::array<int64_t, kPoints.size()> values{};
};

Sample random_sample(std::mt19937& random, size_t depth) {
  const auto number = static_cast<int64_t>(random() % 13) - 4;
  const auto divisor = static_cast<int64_t>(random() % 6) + 1;
  const size_t kind = depth == 0 ? random() % 3 : 3 + random() % 5;
  const Sample a = depth == 0 ? Sample{} : random_sample(random, depth - 1);
  const Sample b = depth == 0 ? Sample{} : random_sample(random, random() % depth);

  Sample sample{std::array{Dim(number), Dim::symbol("H"), Dim::symbol("W"), a.dim + b.dim, a.dim - b.dim,
                           a.dim * b.dim, a.dim.floor_divide(divisor), a.dim.ceil_divide(divisor)}[kind]};
  for (size_t i = 0; i < kPoints.size(); ++i) {
    const int64_t x = a.values[i];
    const int64_t y = b.values[i];
    sample.values[i] =
        std::array{number, kPoints[i].first,           kPoints[i].second,           x + y, x - y,
                   x * y,  floor_quotient(x, divisor), -floor_quotient(-x, divisor)}[kind];
  }
  return sample;
}

TEST(Dim, AgreesWithPlainIntegers) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const Sample sample = random_sample(random, 3);
    for (size_t i = 0; i < kPoints.size(); ++i) {
      const auto [h, w] = kPoints[i];
      ASSERT_EQ(test::value_of(sample.dim, {{"H", h}, {"W", w}}), sample.values[i])
          << to_string(sample.dim) << " at H=" << h << ", W=" << w;
    }
  }
}

TEST(Dim, ProvesOnlyWhatIsTrue) {
  int bounded = 0;
  int differing = 0;
  int equal = 0;
  int divisible = 0;
  for (uint32_t seed = 0; seed < 600; ++seed) {
    std::mt19937 random(seed);
    const Sample a = random_sample(random, 1 + seed % 2);
    const Sample b = random_sample(random, seed % 3 / 2);
    SCOPED_TRACE(to_string(a.dim) + " and " + to_string(b.dim));
    const std::optional<Dim> quotient = a.dim.exact_divide(b.dim);
    for (size_t i = 0; i < kPoints.size(); ++i) {
      const auto [h, w] = kPoints[i];
      ASSERT_TRUE(!a.dim.at_least(1) || a.values[i] >= 1);
      ASSERT_TRUE(!a.dim.differs_from(b.dim) || a.values[i] != b.values[i]);
      ASSERT_TRUE(a.dim != b.dim || a.values[i] == b.values[i]);
      ASSERT_TRUE(!quotient || test::value_of(*quotient, {{"H", h}, {"W", w}}) * b.values[i] == a.values[i]);
    }
    bounded += a.dim.at_least(1) ? 1 : 0;
    differing += a.dim.differs_from(b.dim) ? 1 : 0;
    equal += a.dim == b.dim ? 1 : 0;
    divisible += quotient ? 1 : 0;
  }
  EXPECT_THAT((std::array{bounded, differing, equal, divisible}), testing::Each(testing::Ge(5)));
}

TEST(Dim, HasOneNormalForm) {
  const Dim h = Dim::symbol("H");
  const Dim w = Dim::symbol("W");
  EXPECT_EQ((h + w) * (h - w), h * h - w * w);
  EXPECT_EQ((4 * h + 3).floor_divide(4), h);
  EXPECT_EQ(h.floor_divide(2).floor_divide(4), h.floor_divide(8));
  EXPECT_EQ(h.ceil_divide(2).ceil_divide(2), h.ceil_divide(4));
  EXPECT_EQ((6 * h * w).exact_divide(2 * w), 3 * h);
  EXPECT_EQ((h + 1 - h).value(), 1);
  EXPECT_EQ(h.exact_divide(0), std::nullopt);
}

TEST(Dim, AnUnknownEqualsOnlyItsCopies) {
  const Dim unknown = Dim::unknown();
  EXPECT_EQ(unknown + 1, 1 + unknown);
  EXPECT_NE(unknown, Dim::unknown());
  EXPECT_FALSE(unknown.differs_from(Dim::unknown()));
  EXPECT_TRUE((unknown + 1).floor_divide(2).mentions_unknown());
}

TEST(Dim, AnUnwieldyExpressionBecomesUnknown) {
  Dim product = 1;
  for (int i = 0; i < 40; ++i) product = product * (Dim::symbol("s" + std::to_string(i)) + 1);
  EXPECT_TRUE(product.mentions_unknown());
}

TEST(Dim, RefusesOverflow) {
  EXPECT_THAT([] { return Dim(INT64_MAX) + 1; }, fails_with(ErrorCode::InvalidModel, "overflows"));
  EXPECT_THAT([] { return Dim::symbol("H") * INT64_MAX * 2; },
              fails_with(ErrorCode::InvalidModel, "overflows"));
}

TEST(Dim, KnowsWhatItIsCappedFrom) {
  const Dim length = Dim::symbol("S");
  EXPECT_EQ(to_string(length.capped(512)), "min(S,512)");
  EXPECT_EQ(length.capped(512), length.capped(512));
  EXPECT_EQ(Dim(7).capped(5), 5);
  EXPECT_EQ((length + 9).capped(5), 5);
  EXPECT_TRUE(length.capped(2).is_capped(length));
  EXPECT_FALSE(length.capped(1).is_capped(length));
  EXPECT_FALSE((length.capped(2) + 1).is_capped(length));
  EXPECT_FALSE(length.capped(2).is_capped(Dim::symbol("T")));
}

}  // namespace
}  // namespace graphopt::ir
