#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>

#include "common/dice.h"
#include "common/graphs.h"
#include "cpu/select/registry.h"

namespace graphopt::test {

inline constexpr int kAllLayouts = 3;  // Plain, channels-last and this processor's blocks.

/// What a kernel's inputs hold, and how near it must come.
struct Conditions {
  Conditions(double scale = 1) : input_scale(scale) {}

  double input_scale;
  /// Makes the inputs that are bytes, in the place of small random numbers.
  std::function<Tensor(const ir::Type&)> bytes;
  /// By how much a result that is bytes may be off.
  int steps = 0;
};

class KernelTest : public testing::Test, public Dice {
 public:
  /// How many kernels of this test were built for free sizes, and then bound and checked.
  static inline int checks_with_free_sizes = 0;

  /// How many windows were compared with the outputs that they stand for.
  static inline int checked_windows = 0;

 protected:
  KernelTest() : Dice(11) { checks_with_free_sizes = checked_windows = 0; }

  /// Holds the CPU kernel of a graph's only node to its reference kernel: in every layout that the backend
  /// offers, on one thread and on three, and in place and with strides where the kernel allows it, and built
  /// for free sizes. Outputs and scratch start as NaN and are fenced. Returns the number of layouts in which
  /// a kernel other than the reference ran.
  static int check(const std::string& source, const Conditions& conditions = {});

  /// The same for one algorithm's kernels, whatever they cost.
  static int check(const cpu::KernelDef& algorithm, const std::string& source,
                   const Conditions& conditions = {});

  /// Repeats `body` for each instruction set of ours that this machine can run.
  static void on_each_instruction_set(absl::FunctionRef<void()> body);
};

}  // namespace graphopt::test
