#include "simulation/machine.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <span>
#include <thread>

#include "base/fail.h"
#include "cpu/select/peak.h"
#include "cpu/select/processor.h"
#include "threading/cpu_limits.h"
#include "threading/spin.h"
#include "threading/team.h"
#include "threading/ticket.h"

namespace graphopt::simulation {
namespace {

template <class Body>
double time_of(const Body& body) {
  const auto start = Clock::now();
  body();
  return microseconds_between(start, Clock::now());
}

template <class Sample>
double median_of(size_t count, const Sample& sample) {
  std::vector<double> samples(count);
  std::ranges::generate(samples, sample);
  return median(std::move(samples));
}

/// It yields now and then, in case the thread that it waits for has no other core.
template <class Predicate>
void spin_while(const Predicate& holds) {
  constexpr std::chrono::microseconds kPatience{50};
  while (!spin_until(kPatience, [&] { return !holds(); })) std::this_thread::yield();
}

/// Calls body(0) and body(1) at the same time, on two threads.
void on_two_threads(absl::FunctionRef<void(size_t)> body) {
  std::atomic<int> arrived = 0;
  Workers(2).run(2, [&](size_t side) {
    ++arrived;
    spin_while([&] { return arrived < 2; });
    body(side);
  });
}

/// The C library's search is vectorized, however this file is compiled.
void read_zeros(std::span<const char> bytes) {
  if (std::memchr(bytes.data(), 1, bytes.size()) != nullptr) fail(ErrorCode::Internal, "they are not zeros");
}

double measure_barrier() {
  constexpr size_t kSamples = 2001;
  const auto task = [](size_t /*index*/) {
    constexpr std::chrono::microseconds kTask{5};
    const auto end = Clock::now() + kTask;
    spin_while([&] { return Clock::now() < end; });
  };
  const auto phase = [&](int threads) {
    return median_of(kSamples, [&] { return time_of([&] { Workers(threads).run(threads, task); }); });
  };
  return std::max(phase(2) - phase(1), 0.0);
}

double measure_line_transfer() {
  constexpr size_t kSamples = 21;
  constexpr size_t kTransfers = 2000;
  return median_of(kSamples, [] {
    alignas(kCacheLine) std::atomic<size_t> turn = 0;
    const auto rally = [&](size_t side) {
      for (size_t own = side; own < kTransfers; own += 2) {
        spin_while([&] { return turn != own; });
        turn = own + 1;
      }
    };
    return time_of([&] { on_two_threads(rally); }) / kTransfers;
  });
}

void measure_waking(Machine& machine) {
  constexpr size_t kSamples = 51;
  std::vector<double> firsts;
  std::vector<double> seconds;
  for (size_t i = 0; i < kSamples; ++i) {
    // The caller stays busy, as in a serial step.
    const auto start = Clock::now() + std::chrono::milliseconds(1);
    spin_while([&] { return Clock::now() < start; });
    std::array<double, 2> begun{};
    std::atomic<int> arrived = 0;
    Workers(2).run(2, [&](size_t side) {
      begun[side] = microseconds_between(start, Clock::now());
      ++arrived;
      spin_while([&] { return arrived < 2; });
    });
    firsts.push_back(std::ranges::min(begun));
    seconds.push_back(std::ranges::max(begun));
  }
  machine.wake_call = median(firsts);
  machine.wake_latency = median(seconds);
}

double measure_foreign_byte() {
  constexpr size_t kSamples = 101;
  std::vector<char> bytes(cpu::processor().l2_bytes / 2);
  const auto read_after = [&](size_t writer) {
    return median_of(kSamples, [&] {
      double time = 0;
      std::atomic<bool> is_written = false;
      on_two_threads([&](size_t side) {
        if (side == writer) {
          std::ranges::fill(bytes, 0);
          is_written = true;
        }
        spin_while([&] { return !is_written; });
        if (side == 0) time = time_of([&] { read_zeros(bytes); });
      });
      return time;
    });
  };
  return std::max(read_after(1) - read_after(0), 0.0) / static_cast<double>(bytes.size());
}

void measure_dram(Machine& machine) {
  constexpr size_t kSamples = 5;
  constexpr size_t kBytes = size_t{256} << 20;  // For each thread; more than any cache holds.
  std::vector<char> bytes(2 * kBytes, 1);
  std::ranges::fill(bytes, 0);
  const auto read = [&](size_t side) { read_zeros(std::span(bytes).subspan(side * kBytes, kBytes)); };
  // Other programs can only lower a bandwidth, so the best counts.
  for (size_t i = 0; i < kSamples; ++i) {
    machine.dram_alone = std::max(machine.dram_alone, 2 * kBytes / time_of([&] { Workers(1).run(2, read); }));
    machine.dram_together = std::max(machine.dram_together, kBytes / time_of([&] { on_two_threads(read); }));
  }
}

double measure_slowdown() {
  constexpr size_t kSamples = 5;
  const auto peak = [](int threads) {
    return cpu::measure_peak(Workers(threads), target::Arithmetic::Float32) / threads;
  };
  return std::max(median_of(kSamples, [&] { return peak(1) / peak(2); }), 1.0);
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

Machine Machine::measure() {
  if (usable_processors() < 2) fail(ErrorCode::Unsupported, "the simulation measures on two cores");
  const Ticket ticket(0, 2);
  Ticket::wait([] {});
  Machine machine{};
  machine.two_thread_barrier = measure_barrier();
  machine.line_transfer = measure_line_transfer();
  machine.foreign_byte = measure_foreign_byte();
  machine.slowdown = measure_slowdown();
  measure_waking(machine);
  measure_dram(machine);
  return machine;
}

double Machine::barrier(size_t threads) const {
  return two_thread_barrier + 2 * line_transfer * static_cast<double>(threads - 2);
}

double Machine::dram_contention(double bytes, size_t threads) const {
  constexpr double kCoresThatSaturate = 6;
  const auto count = static_cast<double>(threads);
  const double bandwidth = std::min(count * dram_together, kCoresThatSaturate * dram_alone);
  return std::max(bytes / bandwidth - bytes / (count * dram_alone), 0.0);
}

}  // namespace graphopt::simulation
