#pragma once

#include <chrono>
#include <cstddef>
#include <vector>

namespace graphopt::simulation {

using Clock = std::chrono::steady_clock;

inline double microseconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double, std::micro>(to - from).count();
}

double median(std::vector<double> values);

/// What it costs to use more than one core. All is measured on two cores, without any model. Times are in
/// microseconds.
struct Machine {
  static Machine measure();

  /// To start and end a phase. Workers start all at once, but the caller reads each further thread's cursor
  /// twice, one after the other.
  double barrier(size_t threads) const;

  /// How much longer so many threads take to read weights than if each had DRAM to itself. Six cores are
  /// taken to saturate it.
  double dram_contention(double bytes, size_t threads) const;

  double two_thread_barrier;
  double line_transfer;  ///< Of one cache line between cores.
  double wake_latency;   ///< Until a sleeping worker starts its task.
  double wake_call;      ///< What the waker spends.

  /// How much longer a byte takes to read if another core has written it.
  double foreign_byte;

  /// A thread's arithmetic takes this much longer beside another: a lower clock, or a shared core.
  double slowdown;

  // In bytes a microsecond, for each thread.
  double dram_alone;
  double dram_together;
};

}  // namespace graphopt::simulation
