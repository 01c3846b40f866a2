#include "cpu/select/cost_model.h"

#include <algorithm>

#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

// For one core. Only their ratios to its FMA rate affect a choice.
constexpr double kDramBytesPerMicrosecond = 18'000;
constexpr double kLlcBytesPerMicrosecond = 60'000;

// This many cores saturate the DRAM bandwidth.
constexpr size_t kCoresThatSaturateMemory = 6;

}  // namespace

Work& Work::operator+=(const Work& other) {
  fma_cycles += other.fma_cycles;
  dram_bytes += other.dram_bytes;
  llc_bytes += other.llc_bytes;
  return *this;
}

double microseconds(const Work& work, size_t tasks, size_t threads) {
  constexpr double kExposed = 0.3;  // Prefetching never hides all of the shorter time behind the longer.
  const double share = product_of(divide_up(tasks, threads)) / product_of(tasks);
  const double computing = share * work.fma_cycles / processor().fma_cycles_per_microsecond;
  const double moving =
      std::max(share, 1 / product_of(kCoresThatSaturateMemory)) * work.dram_bytes / kDramBytesPerMicrosecond +
      share * work.llc_bytes / kLlcBytesPerMicrosecond;
  return std::max(computing, moving) + kExposed * std::min(computing, moving);
}

double streaming_microseconds(size_t bytes) {
  constexpr double kBytesPerMicrosecond = 30'000;
  return product_of(bytes) / kBytesPerMicrosecond;
}

}  // namespace graphopt::cpu
