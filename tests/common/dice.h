#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "common/graphs.h"

namespace graphopt::test {

/// Seeded choices, which are the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int64_t one_in) { return between(1, one_in) == 1; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  Shape list_of(size_t length, int64_t low, int64_t high) {
    Shape list(length);
    std::ranges::generate(list, [&] { return between(low, high); });
    return list;
  }

  Random& random() { return random_; }

 private:
  Random random_;
};

}  // namespace graphopt::test
