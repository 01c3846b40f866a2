// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_POCKETFFT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_POCKETFFT_INL_H
#undef GRAPHOPT_CPU_POCKETFFT_INL_H
#else
#define GRAPHOPT_CPU_POCKETFFT_INL_H
#endif

// pocketfft with a Highway vector as its scalar, so that each lane is a transform of its own. Its templates
// get the instruction set under which they are declared, so the header is read again inside each target's
// namespace. This first reading keeps the standard headers out of there.
#define POCKETFFT_NO_MULTITHREADING
#include <pocketfft_hdronly.h>

#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/f32/fft.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

// Its twiddle factors stay scalar.
HWY_INLINE Vector operator*(Vector values, float factor) { return hn::Mul(values, splat(factor)); }
HWY_INLINE Vector operator*(float factor, Vector values) { return values * factor; }
HWY_INLINE Vector& operator*=(Vector& values, float factor) { return values = values * factor; }
HWY_INLINE Vector operator-(Vector values) { return hn::Neg(values); }

#undef POCKETFFT_HDRONLY_H
#include <pocketfft_hdronly.h>  // NOLINT(readability-duplicate-include)

using Complex = pocketfft::detail::cmplx<Vector>;

/// Room for the longest transform, left uninitialized.
union Line {
  Line() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
  Complex values[fft::kLongest];
};

/// Each transform makes one of these for its intermediate values. The original would go to the heap.
template <>
class pocketfft::detail::arr<Complex> {
 public:
  explicit arr(size_t /*length*/) {}
  Complex* data() { return line_.values; }
  Complex& operator[](size_t index) { return line_.values[index]; }

 private:
  Line line_;
};

/// The forward transform of one length: in place, and not scaled.
class LineTransform {
 public:
  explicit LineTransform(size_t length) : plan_(length) {}

  HWY_NOINLINE void operator()(Complex* values) const { plan_.exec(values, 1.0F, pocketfft::FORWARD); }

 private:
  pocketfft::detail::cfftp<float> plan_;
};

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
