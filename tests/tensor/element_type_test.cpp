#include <graphopt/element_type.h>
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace graphopt {
namespace {

static_assert(element_type_of<const float>() == ElementType::Float32);
static_assert(element_type_of<bool>() == ElementType::Bool);
static_assert(element_type_of<uint16_t>() == ElementType::UInt16);
static_assert(element_type_of<long long>() == ElementType::Int64);

TEST(ElementType, HasANameAndAWidth) {
  EXPECT_EQ(to_string(ElementType::Float32), "float32");
  EXPECT_EQ(to_string(ElementType::BFloat16), "bfloat16");
  EXPECT_EQ(to_string(ElementType::Int2), "int2");
  EXPECT_EQ(bit_width(ElementType::Complex128), 128);
  EXPECT_EQ(bit_width(ElementType::Bool), 8);
  EXPECT_EQ(bit_width(ElementType::Float4E2M1), 4);
}

TEST(ElementType, AnUnknownValueIsUndefined) {
  for (const int value : {-1, 27, 1000}) {
    EXPECT_EQ(to_string(static_cast<ElementType>(value)), "undefined");
    EXPECT_EQ(bit_width(static_cast<ElementType>(value)), 0);
  }
}

TEST(Float16, MatchesKnownBitPatterns) {
  EXPECT_EQ(static_cast<float>(Float16{0x3C00}), 1);
  EXPECT_EQ(static_cast<float>(Float16{0xC100}), -2.5);
  EXPECT_EQ(static_cast<float>(Float16{0x7BFF}), 65504);
  EXPECT_EQ(static_cast<float>(Float16{0x0001}), 0x1p-24);
  EXPECT_EQ(Float16::from(65519.9).bits, 0x7BFF);
  EXPECT_EQ(Float16::from(65520).bits, 0x7C00);
}

TEST(BFloat16, MatchesKnownBitPatterns) {
  EXPECT_EQ(static_cast<float>(BFloat16{0x3F80}), 1);
  EXPECT_EQ(BFloat16::from(-3.14159).bits, 0xC049);
}

template <class Half>
class HalfFloat : public testing::Test {
 protected:
  static double value_of(int bits) { return static_cast<float>(Half{static_cast<uint16_t>(bits)}); }
};

using HalfTypes = testing::Types<Float16, BFloat16>;
TYPED_TEST_SUITE(HalfFloat, HalfTypes);

TYPED_TEST(HalfFloat, EveryValueSurvivesARoundTrip) {
  for (int bits = 0; bits <= 0xFFFF; ++bits) {
    const double value = this->value_of(bits);
    const int narrowed = TypeParam::from(value).bits;
    ASSERT_TRUE(std::isnan(value) ? std::isnan(this->value_of(narrowed)) : narrowed == bits) << bits;
  }
}

// One step off a tie is lost in a float, so this also catches rounding twice.
TYPED_TEST(HalfFloat, RoundsToTheNearestWithTiesToEven) {
  for (int bits = 0; std::isfinite(this->value_of(bits + 1)); ++bits) {
    const double tie = (this->value_of(bits) + this->value_of(bits + 1)) / 2;
    ASSERT_EQ(TypeParam::from(std::nextafter(tie, 0.0)).bits, bits);
    ASSERT_EQ(TypeParam::from(tie).bits, bits + (bits % 2));
    ASSERT_EQ(TypeParam::from(std::nextafter(tie, 2 * tie)).bits, bits + 1);
  }
}

TYPED_TEST(HalfFloat, OverflowsToInfinityAndUnderflowsToZero) {
  EXPECT_EQ(this->value_of(TypeParam::from(-1e300).bits), -std::numeric_limits<double>::infinity());
  EXPECT_EQ(TypeParam::from(-1e-300).bits, 0x8000);
}

}  // namespace
}  // namespace graphopt
