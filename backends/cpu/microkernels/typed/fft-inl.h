// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_TYPED_FFT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_TYPED_FFT_INL_H
#undef GRAPHOPT_CPU_TYPED_FFT_INL_H
#else
#define GRAPHOPT_CPU_TYPED_FFT_INL_H
#endif

// Forward complex FFTs on pocketfft, which is read again for each target as in f32/pocketfft-inl.h. Each
// class transforms in place, without scaling, and takes its working memory from the caller.

#define POCKETFFT_NO_MULTITHREADING
#include <hwy/highway.h>
#include <pocketfft_hdronly.h>

#include <algorithm>
#include <type_traits>
#include <vector>

#include "cpu/microkernels/common/transpose.h"
#include "cpu/microkernels/typed/dft.h"
#include "platform/memory.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

#undef POCKETFFT_HDRONLY_H
#include <pocketfft_hdronly.h>  // NOLINT(readability-duplicate-include)

using pocketfft::detail::cmplx;

template <class T>
inline constexpr size_t kPackLanes = hn::MaxLanes(hn::ScalableTag<T>());

/// A value is a pack, or one number.
template <class Value, class T>
inline constexpr size_t kLanesIn = std::is_same_v<Value, T> ? 1 : kPackLanes<T>;

/// The compiler's own vector, which has the operators that pocketfft needs.
template <class T>
struct PackOf {
  using Type [[gnu::vector_size(kPackLanes<T> * sizeof(T))]] = T;
};
template <class T>
using Pack = typename PackOf<T>::Type;

/// Each transform makes one array for its intermediate values, and has no argument for its memory.
constinit thread_local void* lent_to_pocketfft = nullptr;

template <class Value>
class LentArray {
 public:
  explicit LentArray(size_t /*length*/) {}
  Value* data() { return values_; }
  Value& operator[](size_t index) { return values_[index]; }

 private:
  Value* values_ = static_cast<Value*>(lent_to_pocketfft);
};

template <>
class pocketfft::detail::arr<cmplx<Pack<float>>> : public LentArray<cmplx<Pack<float>>> {
  using LentArray::LentArray;
};

template <>
class pocketfft::detail::arr<cmplx<Pack<double>>> : public LentArray<cmplx<Pack<double>>> {
  using LentArray::LentArray;
};

/// Whether pocketfft has a pass of its own for each factor. Its general pass is slow, and allocates.
inline bool is_smooth(size_t length) {
  constexpr size_t kLargestRadix = 11;
  return pocketfft::detail::util::largest_prime_factor(length) <= kLargestRadix;
}

/// Moves signals between memory and `packed`, which has a row of kWidth lanes for each part of each sample.
/// Lanes past `count` are left alone.
template <size_t kWidth, class Number, class Packed>
void exchange(Number* memory, const dft::Layout& layout, size_t count, Packed* packed) {
  using T = std::remove_const_t<Number>;
  constexpr bool kLoads = std::is_const_v<Number>;
  const auto [signal_step, sample_step, samples, parts] = layout;
  const size_t rows = samples * parts;
  if constexpr (kWidth == 1) {
    if (sample_step == parts) {
      if constexpr (kLoads) std::copy_n(memory, rows, packed);
      if constexpr (!kLoads) std::copy_n(packed, rows, memory);
      return;
    }
  } else if (count == kWidth && signal_step == parts) {
    constexpr hn::ScalableTag<T> kTag;
    for (size_t k = 0; k < samples; ++k) {
      Number* at = memory + k * sample_step;
      Packed* row = packed + k * parts * kWidth;
      if (parts == 1) {
        if constexpr (kLoads) hn::Store(hn::LoadU(kTag, at), kTag, row);
        if constexpr (!kLoads) hn::StoreU(hn::Load(kTag, row), kTag, at);
      } else if constexpr (kLoads) {
        auto real = hn::Zero(kTag);
        auto imaginary = real;
        hn::LoadInterleaved2(kTag, at, real, imaginary);
        hn::Store(real, kTag, row);
        hn::Store(imaginary, kTag, row + kWidth);
      } else {
        hn::StoreInterleaved2(hn::Load(kTag, row), hn::Load(kTag, row + kWidth), kTag, at);
      }
    }
    return;
  } else if (sample_step == parts && std::is_same_v<T, float>) {
    const auto step = static_cast<int64_t>(signal_step);
    const auto length = static_cast<int64_t>(rows);
    const auto lanes = static_cast<int64_t>(count);
    if constexpr (kLoads) transpose({memory, step, packed, kWidth, length, lanes}, sizeof(T));
    if constexpr (!kLoads) transpose({packed, kWidth, memory, step, lanes, length}, sizeof(T));
    return;
  }
  for (size_t lane = 0; lane < count; ++lane) {
    for (size_t part = 0; part < parts; ++part) {
      Number* at = memory + lane * signal_step + part;
      Packed* own = packed + part * kWidth + lane;
      for (size_t k = 0; k < samples; ++k) {
        if constexpr (kLoads) own[k * parts * kWidth] = at[k * sample_step];
        if constexpr (!kLoads) at[k * sample_step] = own[k * parts * kWidth];
      }
    }
  }
}

/// Lanes with no signal get zeros, as stale numbers might be slow subnormal ones.
template <class T, class Value>
void load_signals(const T* from, const dft::Layout& layout, size_t count, cmplx<Value>* values) {
  constexpr size_t kWidth = kLanesIn<Value, T>;
  auto* packed = reinterpret_cast<T*>(values);
  if (count < kWidth) std::fill_n(packed, layout.samples * layout.parts * kWidth, 0);
  exchange<kWidth>(from, layout, count, packed);
}

template <class T, class Value>
void store_signals(const cmplx<Value>* values, T* to, const dft::Layout& layout, size_t count) {
  exchange<kLanesIn<Value, T>>(to, layout, count, reinterpret_cast<const T*>(values));
}

/// Of a smooth length, with a signal in each lane.
template <class T>
class BatchedFft {
 public:
  using Value = Pack<T>;

  explicit BatchedFft(size_t length) : plan_(length), length_(length) {}

  size_t work_bytes() const { return length_ * sizeof(cmplx<Value>); }

  HWY_NOINLINE void operator()(cmplx<Value>* values, std::byte* work) const {
    lent_to_pocketfft = work;
    plan_.exec(values, T{1}, pocketfft::FORWARD);
  }

 private:
  pocketfft::detail::cfftp<T> plan_;
  size_t length_;
};

/// Of one signal of a smooth length, by the four-step algorithm: seen as a matrix, its columns are
/// transformed, multiplied by twiddle factors and transposed, and transformed again.
template <class T>
class FourStepFft {
 public:
  using Value = T;

  explicit FourStepFft(size_t length)
      : height_(factor_near_root(length)), width_(length / height_), down_(height_), across_(width_) {
    const pocketfft::detail::sincos_2pibyn<T> roots(length);
    twiddles_.reserve(2 * height_ * hwy::RoundUpTo(width_, kCount));
    for (size_t first = 0; first < width_; first += kCount) {
      for (size_t row = 0; row < height_; ++row) {
        twiddles_.resize(twiddles_.size() + 2 * kCount);
        T* real = &twiddles_[twiddles_.size() - 2 * kCount];
        for (size_t lane = 0; lane < std::min(kCount, width_ - first); ++lane) {
          const cmplx<T> root = roots[row * (first + lane)];
          real[lane] = root.r;
          real[kCount + lane] = root.i;
        }
      }
    }
  }

  size_t work_bytes() const { return 2 * across_.work_bytes() + height_ * width_ * sizeof(cmplx<T>); }

  void operator()(cmplx<T>* values, std::byte* work) const {
    auto* line = reinterpret_cast<cmplx<Pack<T>>*>(work);
    std::byte* spare = work + across_.work_bytes();
    auto* transposed = reinterpret_cast<T*>(spare + across_.work_bytes());
    auto* matrix = reinterpret_cast<T*>(values);
    const T* twiddle = twiddles_.data();
    for (size_t first = 0; first < width_; first += kCount) {
      const size_t count = std::min(kCount, width_ - first);
      load_signals<T>(matrix + 2 * first, {2, 2 * width_, height_, 2}, count, line);
      down_(line, spare);
      for (size_t row = 0; row < height_; ++row, twiddle += 2 * kCount) {
        cmplx<Pack<T>> root;
        hwy::CopyBytes<sizeof(Pack<T>)>(twiddle, &root.r);
        hwy::CopyBytes<sizeof(Pack<T>)>(twiddle + kCount, &root.i);
        line[row] = line[row].template special_mul<true>(root);
      }
      store_signals(line, transposed + 2 * first * height_, {2 * height_, 2, height_, 2}, count);
    }
    const dft::Layout columns{2, 2 * height_, width_, 2};
    for (size_t first = 0; first < height_; first += kCount) {
      const size_t count = std::min(kCount, height_ - first);
      load_signals<T>(transposed + 2 * first, columns, count, line);
      across_(line, spare);
      store_signals(line, matrix + 2 * first, columns, count);
    }
  }

 private:
  static constexpr size_t kCount = kPackLanes<T>;

  static size_t factor_near_root(size_t length) {
    size_t best = 1;
    for (size_t factor = 2; factor * factor <= length; ++factor) best = length % factor == 0 ? factor : best;
    return best;
  }

  size_t height_;
  size_t width_;  // No less than the height.
  BatchedFft<T> down_;
  BatchedFft<T> across_;
  std::vector<T> twiddles_;
};

/// Of any length. Bluestein's algorithm makes one that is not smooth a convolution with a chirp.
template <class T, class SmoothFft>
class AnyFft {
 public:
  using Value = typename SmoothFft::Value;

  explicit AnyFft(size_t length)
      : length_(length),
        padded_(is_smooth(length) ? length : pocketfft::detail::util::good_size_cmplx(2 * length - 1)),
        fft_(padded_) {
    if (padded_ == length) return;
    const pocketfft::detail::sincos_2pibyn<T> roots(2 * length);
    chirp_.resize(length);
    spectrum_.assign(padded_, {0, 0});
    for (size_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
      chirp_[k] = roots[square];
      spectrum_[k] = spectrum_[(padded_ - k) % padded_] = chirp_[k] * (1 / static_cast<T>(padded_));
    }
    const FourStepFft<T> once(padded_);
    once(spectrum_.data(), allocate_bytes(once.work_bytes()).get());
  }

  /// How many values it overwrites.
  size_t room() const { return padded_; }
  size_t work_bytes() const { return fft_.work_bytes(); }

  void operator()(cmplx<Value>* values, std::byte* work) const {
    if (chirp_.empty()) return fft_(values, work);
    for (size_t k = 0; k < length_; ++k) values[k] = values[k].template special_mul<true>(chirp_[k]);
    for (size_t k = length_; k < padded_; ++k) values[k] = {Value{}, Value{}};
    fft_(values, work);
    // An inverse transform is a forward one between two conjugations.
    for (size_t k = 0; k < padded_; ++k)
      values[k] = conj(values[k].template special_mul<false>(spectrum_[k]));
    fft_(values, work);
    for (size_t k = 0; k < length_; ++k) values[k] = conj(values[k]).template special_mul<true>(chirp_[k]);
  }

 private:
  size_t length_;
  size_t padded_;
  SmoothFft fft_;
  std::vector<cmplx<T>> chirp_;
  std::vector<cmplx<T>> spectrum_;
};

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
