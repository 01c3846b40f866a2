#include "threading/synchronization_cost.h"

#include <algorithm>
#include <cmath>

namespace graphopt {
namespace {

/// The workers fetch the job and its operands from the caller's cache, all at once.
constexpr double kPhaseMicroseconds = 1.25;

/// The caller fetches each thread's cursor in turn.
constexpr double kThreadMicroseconds = 0.125;

}  // namespace

double synchronization_microseconds(size_t threads) {
  return threads > 1 ? kPhaseMicroseconds + kThreadMicroseconds * static_cast<double>(threads) : 0;
}

size_t threads_worth(double microseconds, size_t threads) {
  if (threads <= 1 || !(microseconds > kPhaseMicroseconds)) return 1;
  // Where one more thread costs what it saves.
  const double best = std::min(std::sqrt(microseconds / kThreadMicroseconds), static_cast<double>(threads));
  const auto count = static_cast<size_t>(best);
  const double parallel = microseconds / static_cast<double>(count) + synchronization_microseconds(count);
  return parallel <= microseconds ? count : 1;
}

}  // namespace graphopt
