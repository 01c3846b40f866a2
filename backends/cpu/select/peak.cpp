#include "cpu/select/peak.h"

#include <algorithm>
#include <atomic>

#include "base/stopwatch.h"
#include "cpu/microkernels/f32/peak.h"
#include "cpu/microkernels/int8/amx.h"
#include "cpu/microkernels/int8/gemm.h"

namespace graphopt::cpu {

double measure_peak(Workers workers, target::Arithmetic arithmetic) {
  constexpr int kBursts = 10;
  constexpr double kBurstMilliseconds = 2;
  const auto repeat = arithmetic != target::Arithmetic::Integer ? repeat_multiply_adds
                      : int8::has_amx()                         ? int8::AmxTiles::repeat_multiply_adds
                                                                : int8::repeat_multiply_adds;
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
