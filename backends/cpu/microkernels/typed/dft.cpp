#include "cpu/microkernels/typed/dft.h"

#include <algorithm>
#include <vector>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/typed/dft.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/typed/fft-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

/// Brings real, inverse and one-sided transforms down to a forward complex FFT.
template <class T, class SmoothFft>
class FftPlan final : public dft::Plan {
 public:
  explicit FftPlan(const dft::Problem& problem)
      : length_(problem.length),
        is_inverse_(problem.is_inverse),
        pairs_samples_(problem.has_real_input && !is_inverse_ && length_ % 2 == 0),
        fft_(pairs_samples_ ? length_ / 2 : length_),
        values_bytes_(hwy::RoundUpTo(std::max(fft_.room(), length_) * sizeof(Complex), kAlignment)) {
    if (!pairs_samples_) return;
    const pocketfft::detail::sincos_2pibyn<T> roots(length_);
    for (size_t k = 0; 4 * k <= length_; ++k) half_roots_.push_back(roots[k] * kHalf);
  }

  size_t scratch_bytes() const override { return values_bytes_ + fft_.work_bytes(); }

  void transform(const dft::Signals& signals, std::byte* scratch) const override {
    auto* values = reinterpret_cast<Complex*>(scratch);
    for (size_t first = 0; first < signals.count; first += kWidth) {
      const size_t count = std::min(kWidth, signals.count - first);
      load_signals(reinterpret_cast<const T*>(signals.input) + first * signals.from.signal_step, signals.from,
                   count, values);
      prepare(signals, values);
      fft_(values, scratch + values_bytes_);
      finish(signals.to, values);
      store_signals(values, reinterpret_cast<T*>(signals.output) + first * signals.to.signal_step, signals.to,
                    count);
    }
  }

 private:
  using Value = typename SmoothFft::Value;
  using Complex = cmplx<Value>;

  static constexpr size_t kWidth = kLanesIn<Value, T>;
  static constexpr T kHalf = 0.5;

  void prepare(const dft::Signals& signals, Complex* values) const {
    const size_t samples = signals.from.samples;
    const bool is_real = signals.from.parts == 1;
    auto* numbers = reinterpret_cast<Value*>(values);
    if (const auto* window = reinterpret_cast<const T*>(signals.window)) {
      for (size_t k = 0; is_real && k < samples; ++k) numbers[k] *= window[k];
      for (size_t k = 0; !is_real && k < samples; ++k) values[k] *= window[k];
    }
    if (pairs_samples_) {
      for (size_t k = samples; k < length_; ++k) numbers[k] = Value{};
      return;
    }
    for (size_t k = samples; is_real && k-- > 0;) {
      numbers[2 * k] = numbers[k];
      numbers[2 * k + 1] = Value{};
    }
    for (size_t k = samples; k < length_; ++k) values[k] = {Value{}, Value{}};
    if (signals.is_mirrored) mirror(values, length_);
    for (size_t k = 0; is_inverse_ && k < length_; ++k) values[k].i = Value{} - values[k].i;
  }

  void finish(const dft::Layout& to, Complex* values) const {
    if (pairs_samples_) {
      separate_pairs(values);
      mirror(values, to.samples);
    }
    if (!is_inverse_) return;
    // Dividing keeps a whole number whole.
    const auto divisor = static_cast<T>(length_);
    auto* numbers = reinterpret_cast<Value*>(values);
    for (size_t k = 0; to.parts == 1 && k < to.samples; ++k) numbers[k] = numbers[2 * k] / divisor;
    for (size_t k = 0; to.parts == 2 && k < to.samples; ++k)
      values[k] = {values[k].r / divisor, (Value{} - values[k].i) / divisor};
  }

  /// Completes a real signal's spectrum up to `end`.
  void mirror(Complex* values, size_t end) const {
    for (size_t k = length_ / 2 + 1; k < end; ++k)
      values[k] = {values[length_ - k].r, Value{} - values[length_ - k].i};
  }

  /// The even samples were transformed as real parts, and the odd ones as imaginary parts.
  void separate_pairs(Complex* values) const {
    const size_t half = length_ / 2;
    const Complex first = values[0];
    // These two bins are real, unless a NaN has spoiled them.
    const auto real_bin = [](Value sum) HWY_ATTR {
      return Complex{sum, sum == sum ? Value{} : sum};  // NOLINT(misc-redundant-expression)
    };
    values[0] = real_bin(first.r + first.i);
    values[half] = real_bin(first.r - first.i);
    for (size_t k = 1; 2 * k <= half; ++k) {
      const Complex low = values[k];
      const Complex high = values[half - k];
      const Complex even{(low.r + high.r) * kHalf, (low.i - high.i) * kHalf};
      const Complex odd = Complex{low.i + high.i, high.r - low.r}.template special_mul<true>(half_roots_[k]);
      values[k] = {even.r + odd.r, even.i + odd.i};
      values[half - k] = {even.r - odd.r, odd.i - even.i};
    }
  }

  size_t length_;
  bool is_inverse_;
  bool pairs_samples_;  // A real signal of even length is transformed as a complex one of half that.
  AnyFft<T, SmoothFft> fft_;
  size_t values_bytes_;
  std::vector<cmplx<T>> half_roots_;
};

template <class T>
std::unique_ptr<const dft::Plan> plan_for(const dft::Problem& problem) {
  if (problem.is_batched) return std::make_unique<FftPlan<T, BatchedFft<T>>>(problem);
  return std::make_unique<FftPlan<T, FourStepFft<T>>>(problem);
}

std::unique_ptr<const dft::Plan> plan_of_target(const dft::Problem& problem) {
  return problem.type == ElementType::Float32 ? plan_for<float>(problem) : plan_for<double>(problem);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(plan_of_target);

std::unique_ptr<const dft::Plan> dft::make_plan(const Problem& problem) {
  return HWY_DYNAMIC_DISPATCH(plan_of_target)(problem);
}

}  // namespace graphopt::cpu
#endif
