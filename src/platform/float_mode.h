#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace graphopt {

/// The register that holds a thread's rounding and denormal settings.
struct FloatMode {
  uint64_t bits = 0;

#if defined(__x86_64__)
  static FloatMode current() { return {_mm_getcsr()}; }
  void apply() const { _mm_setcsr(static_cast<unsigned>(bits)); }
  static FloatMode standard() { return {0x1F80}; }
  static FloatMode flushing_denormals() { return {0x9FC0}; }
#elif defined(__aarch64__)
  static FloatMode current() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return {bits};
  }
  void apply() const { asm volatile("msr fpcr, %0" : : "r"(bits)); }
  static FloatMode standard() { return {0}; }
  static FloatMode flushing_denormals() { return {1 << 24}; }
#else
  static FloatMode current() { return {}; }
  void apply() const {}
  static FloatMode standard() { return {}; }
  static FloatMode flushing_denormals() { return {}; }
#endif
};

/// Sets the calling thread's mode, and restores the one it had.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(FloatMode mode) { mode.apply(); }
  ~ScopedFloatMode() { saved_.apply(); }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

 private:
  FloatMode saved_ = FloatMode::current();
};

}  // namespace graphopt
