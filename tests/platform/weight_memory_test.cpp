#include "platform/weight_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <span>

namespace graphopt {
namespace {

struct Weight {
  std::shared_ptr<std::byte> memory;
  size_t size;
  std::byte filling;

  std::span<std::byte> bytes() const { return {memory.get(), size}; }
};

// Pages are handed back around the weights that stay, and one too many would turn a weight into zeros.
TEST(WeightMemory, FreeingAWeightLeavesItsNeighboursWhole) {
  std::mt19937 random(1);
  std::vector<Weight> weights;
  const auto free_one = [&] {
    weights.erase(weights.begin() + static_cast<ptrdiff_t>(random() % weights.size()));
  };
  const auto expect_whole = [&] {
    for (const Weight& weight : weights)
      EXPECT_EQ(std::ranges::count(weight.bytes(), weight.filling), weight.size);
  };
  {
    const ScopedWeightPages pages;
    for (int i = 1; i <= 90; ++i) {
      const size_t size = 1 + random() % (i % 10 == 0 ? 5'000'000 : 500'000);
      const Weight& weight =
          weights.emplace_back(allocate_weight_bytes(size), size, static_cast<std::byte>(i));
      std::ranges::fill(weight.bytes(), weight.filling);
      if (i % 3 != 1) free_one();
    }
    expect_whole();
  }
  expect_whole();
  while (weights.size() > 10) free_one();
  expect_whole();
}

}  // namespace
}  // namespace graphopt
