#include "ir/sequence.h"

#include <gtest/gtest.h>

#include <random>

#include "tensor/elements.h"

namespace graphopt::ir {
namespace {

std::vector<int64_t> numbers_in(const Sequence& sequence) {
  std::vector<int64_t> numbers;
  for (const Tensor& tensor : sequence.tensors()) numbers.push_back(read_scalar<int64_t>(tensor));
  return numbers;
}

TEST(Sequence, ActsAsAListAndLeavesItsEarlierVersionsAlone) {
  std::mt19937 random(1);
  Sequence sequence(std::vector{make_list({-1}), make_list({-2})});
  std::vector<int64_t> list{-1, -2};
  std::vector<std::pair<Sequence, std::vector<int64_t>>> versions;
  for (int64_t step = 0; step < 2000; ++step) {
    const bool erases = !list.empty() && random() % 3 < (step < 1000 ? 1U : 2U);
    const size_t position = random() % (list.size() + (erases ? 0 : 1));
    const auto place = list.begin() + static_cast<ptrdiff_t>(position);
    if (erases) {
      ASSERT_EQ(read_scalar<int64_t>(sequence[position]), *place);
      list.erase(place);
    } else {
      list.insert(place, step);
    }
    sequence = erases ? sequence.without(position) : sequence.with(position, make_list({step}));
    if (step % 100 == 0) versions.emplace_back(sequence, list);
  }
  for (const auto& [version, expected] : versions) {
    EXPECT_EQ(numbers_in(version), expected);
    EXPECT_EQ(version.byte_size(), expected.size() * (sizeof(Tensor) + sizeof(int64_t)));
  }
}

}  // namespace
}  // namespace graphopt::ir
