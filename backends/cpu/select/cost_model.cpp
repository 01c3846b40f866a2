#include "cpu/select/cost_model.h"

#include <algorithm>

#include "tensor/sizes.h"
#include "threading/synchronization_cost.h"

namespace graphopt::cpu {
namespace {

// For one core. Only their ratios to its FMA rate affect a choice.
constexpr double kDramBytesPerMicrosecond = 18'000;
constexpr double kLlcBytesPerMicrosecond = 60'000;

// This many cores saturate the DRAM bandwidth.
constexpr size_t kCoresThatSaturateMemory = 6;

/// The time of the thread that has this share of the work.
double microseconds_of_share(const Work& work, double share) {
  constexpr double kExposed = 0.3;  // Prefetching never hides all of the shorter time behind the longer.
  const double computing = share * work.fma_cycles / processor().fma_cycles_per_microsecond;
  const double moving =
      std::max(share, 1 / product_of(kCoresThatSaturateMemory)) * work.dram_bytes / kDramBytesPerMicrosecond +
      share * work.llc_bytes / kLlcBytesPerMicrosecond;
  return std::max(computing, moving) + kExposed * std::min(computing, moving);
}

}  // namespace

Work& Work::operator+=(const Work& other) {
  fma_cycles += other.fma_cycles;
  dram_bytes += other.dram_bytes;
  llc_bytes += other.llc_bytes;
  return *this;
}

double microseconds(const Work& work, size_t tasks, size_t threads) {
  const size_t used = threads_worth(microseconds_of_share(work, 1), std::min(tasks, threads));
  const double share = used == 1 ? 1 : product_of(divide_up(tasks, used)) / product_of(tasks);
  return microseconds_of_share(work, share) + synchronization_microseconds(used);
}

double dram_microseconds(size_t bytes, size_t threads) {
  return microseconds_of_share({.dram_bytes = product_of(bytes)}, 1 / product_of(threads));
}

double dram_contention(size_t bytes, size_t threads) {
  return dram_microseconds(bytes, threads) - dram_microseconds(bytes, 1) / product_of(threads);
}

double streaming_microseconds(size_t bytes) {
  constexpr double kBytesPerMicrosecond = 30'000;
  return product_of(bytes) / kBytesPerMicrosecond;
}

}  // namespace graphopt::cpu
