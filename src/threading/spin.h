#pragma once

#include <chrono>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace graphopt {

inline void relax_processor() {
#if defined(__x86_64__)
  _mm_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Returns whether `ready` came true in that time.
template <class Predicate>
bool spin_until(std::chrono::microseconds time, const Predicate& ready) {
  constexpr int kPollsPerClockReading = 32;
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + time;
  do {
    for (int i = 0; i < kPollsPerClockReading; ++i, relax_processor()) {
      if (ready()) return true;
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace graphopt
