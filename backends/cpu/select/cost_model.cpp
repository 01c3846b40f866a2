#include "cpu/select/cost_model.h"

#include <hwy/targets.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <mutex>

#include "base/format.h"
#include "base/sizes.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/onednn/runtime.h"

namespace graphopt::cpu {
namespace {

// Of one core at 3 GHz with two multipliers. Only their ratios decide anything.
constexpr double kSlotsPerMicrosecond = 6'000;
constexpr double kColdBytesPerMicrosecond = 18'000;
constexpr double kSharedBytesPerMicrosecond = 60'000;

// So many cores use up the bandwidth of main memory.
constexpr size_t kCoresThatSaturateMemory = 6;

size_t second_level_cache_bytes() {
  constexpr size_t kUsual = size_t{512} << 10;
  static const int64_t reported = ::sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : kUsual;
}

/// Zen 4 runs a 512-bit operation in two halves.
bool has_half_rate([[maybe_unused]] size_t lanes) {
#if defined(__x86_64__)
  return lanes == 16 && __builtin_cpu_is("amdfam19h");
#else
  return false;
#endif
}

}  // namespace

Machine machine() {
  const size_t lanes = gemm::registers().lanes;
  return {lanes, second_level_cache_bytes(), kSlotsPerMicrosecond / (has_half_rate(lanes) ? 2 : 1)};
}

void obey_instruction_cap() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (onednn::may_use(dnnl::cpu_isa::avx512_core_vnni)) return;
    hwy::DisableTargets(HWY_AVX3_DL | (onednn::may_use(dnnl::cpu_isa::avx512_core) ? 0 : HWY_AVX3));
  });
}

Work& Work::operator+=(const Work& other) {
  slots += other.slots;
  cold_bytes += other.cold_bytes;
  shared_bytes += other.shared_bytes;
  return *this;
}

double microseconds(const Work& work, size_t tasks, size_t threads) {
  constexpr double kExposed = 0.3;  // Prefetching never hides all of the shorter time behind the longer.
  const double share = times(divide_up(tasks, threads)) / times(tasks);
  const double computing = share * work.slots / machine().slots_per_microsecond;
  const double moving =
      std::max(share, 1 / times(kCoresThatSaturateMemory)) * work.cold_bytes / kColdBytesPerMicrosecond +
      share * work.shared_bytes / kSharedBytesPerMicrosecond;
  return std::max(computing, moving) + kExposed * std::min(computing, moving);
}

std::string describe_processor() {
  static constexpr std::string_view kFields[] = {"model name", "cpu family", "model", "CPU implementer",
                                                 "CPU part"};
  std::ifstream info("/proc/cpuinfo");
  std::string description;
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const std::string field = line.substr(0, line.find_first_of("\t:"));
    if (const size_t colon = line.find(": ");
        colon != std::string::npos && std::ranges::count(kFields, field) > 0)
      description += text("{} {}, ", field, line.substr(colon + 2));
  }
  return text("{}{} lanes, {} KiB", description, machine().lanes, machine().cache_bytes >> 10);
}

}  // namespace graphopt::cpu
