#include "cpu/vector/peak.h"

#include <algorithm>
#include <atomic>

#include "cpu/integer/tiles.h"
#include "cpu/vector/integer_gemm.h"
#include "cpu/vector/targets.h"
#include "support/stopwatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Returns how many it did.
size_t repeat_multiply_adds() {
  // Enough independent sums to fill every unit's pipeline, and few enough to stay in registers.
  constexpr size_t kSums = HWY_ARCH_ARM_A64 ? 24 : 12;
  constexpr size_t kRepeats = 8192;
  constexpr hn::ScalableTag<float> kFloats;
  volatile float opaque = 0.5F;  // Keeps the compiler from working out the result, or dropping it.

  const auto half = hn::Set(kFloats, opaque);
  hn::Vec<decltype(kFloats)> sums[kSums];
  for (auto& sum : sums) sum = hn::Set(kFloats, opaque);
  for (size_t repeat = 0; repeat < kRepeats; ++repeat) {
    HWY_UNROLL(24)
    for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  for (const auto& sum : sums) opaque = hn::ReduceSum(kFloats, sum);
  return kRepeats * kSums * hn::Lanes(kFloats);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(repeat_multiply_adds);

double measure_peak(Workers workers, target::Arithmetic arithmetic) {
  constexpr int kBursts = 10;
  constexpr double kBurstMilliseconds = 2;
  const auto repeat = arithmetic != target::Arithmetic::Integer ? HWY_DYNAMIC_POINTER(repeat_multiply_adds)
                      : integer::has_tiles()                    ? integer::Tiles::repeat_multiply_adds
                                                                : integer::repeat_multiply_adds;
  double peak = 0;
  for (int burst = 0; burst < kBursts; ++burst) {
    std::atomic<size_t> done{0};
    const Stopwatch stopwatch;
    workers.run(workers.threads(), [&](size_t /*thread*/) {
      do {
        done += repeat();
      } while (stopwatch.milliseconds() < kBurstMilliseconds);
    });
    peak = std::max(peak, static_cast<double>(done) / (1000 * stopwatch.milliseconds()));
  }
  return peak;
}

}  // namespace graphopt::cpu
#endif
