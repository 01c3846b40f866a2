#include "cpu/select/processor.h"

#include <hwy/targets.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <mutex>

#include "base/format.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/onednn/runtime.h"

// Highway and oneDNN detect the instruction sets. This file asks the system for the facts that neither
// can give.

namespace graphopt::cpu {
namespace {

/// hwy::DataCaches() prints warnings where sysfs is incomplete, and a library must not.
size_t l2_cache_bytes() {
  constexpr size_t kUsual = size_t{512} << 10;
  static const int64_t reported = ::sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : kUsual;
}

/// Zen 4 runs a 512-bit operation in two halves. Zen 5 does not, and Highway has one target for both.
bool has_half_rate([[maybe_unused]] size_t lanes) {
#if defined(__x86_64__)
  return lanes == 16 && __builtin_cpu_is("amdfam19h");
#else
  return false;
#endif
}

/// Later Zens have such adders too, but the gain with AVX-512 has not been measured.
bool has_idle_adders([[maybe_unused]] size_t lanes) {
#if defined(__x86_64__)
  return lanes == 8 && __builtin_cpu_is("amdfam19h");
#else
  return false;
#endif
}

}  // namespace

Processor processor() {
  constexpr double kFmaCyclesPerMicrosecond = 6'000;  // One core at 3 GHz with two FMA units.
  const size_t lanes = gemm::registers().lanes;
  return {lanes, l2_cache_bytes(), kFmaCyclesPerMicrosecond / (has_half_rate(lanes) ? 2 : 1),
          has_idle_adders(lanes)};
}

// Highway gives only the model's name, which virtual machines share between generations, as in "AMD EPYC".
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
  return text("{}{} lanes, {} KiB", description, processor().lanes, processor().l2_bytes >> 10);
}

void apply_isa_cap() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (onednn::may_use(dnnl::cpu_isa::avx512_core_vnni)) return;
    hwy::DisableTargets(HWY_AVX3_DL | (onednn::may_use(dnnl::cpu_isa::avx512_core) ? 0 : HWY_AVX3));
  });
}

}  // namespace graphopt::cpu
