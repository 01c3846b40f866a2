#include "target/trial.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

namespace graphopt::target {
namespace {

TEST(TrialError, PassesOverAMaskThatBothHave) {
  constexpr std::array<double, 3> kExpected{-INFINITY, NAN, 4};
  EXPECT_EQ(trial_error(std::array<double, 3>{-INFINITY, NAN, 5}, kExpected, 0), 0.25);
  EXPECT_EQ(trial_error(std::array<double, 3>{0, NAN, 4}, kExpected, 0), 1);
}

}  // namespace
}  // namespace graphopt::target
