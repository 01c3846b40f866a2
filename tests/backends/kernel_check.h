#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "common/graphs.h"
#include "cpu/algorithm.h"

namespace graphopt::test {

/// What a kernel's inputs hold, and how near it must come.
struct Conditions {
  Conditions(double scale = 1) : input_scale(scale) {}

  double input_scale;
  /// Makes the inputs that are bytes, in the place of small random numbers.
  std::function<Tensor(const ir::Type&)> bytes;
  /// By how much a result that is bytes may be off.
  int steps = 0;
};

/// Seeded choices for property tests.
class KernelTest : public testing::Test {
 protected:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool chance(int one_in) { return between(1, one_in) == 1; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  Shape list_of(size_t length, int64_t low, int64_t high) {
    Shape list(length);
    for (int64_t& item : list) item = between(low, high);
    return list;
  }

  /// Holds the CPU kernel of a graph's only node to its reference kernel: in every layout that the backend
  /// offers, on one thread and on three, and in place where the kernel allows it. Outputs and scratch start
  /// as NaN and are fenced. Returns the number of layouts in which a kernel other than the reference ran.
  static int check(const std::string& source, const Conditions& conditions = {});

  /// The same for one algorithm's kernels, whatever they cost.
  static int check(const cpu::Algorithm& algorithm, const std::string& source,
                   const Conditions& conditions = {});

  /// Repeats `body` for each instruction set of ours that this machine can run.
  static void on_each_instruction_set(FunctionRef<void()> body);

 private:
  Random random_{11};
};

}  // namespace graphopt::test
