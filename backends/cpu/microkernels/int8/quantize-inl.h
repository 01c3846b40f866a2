// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_QUANTIZE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_QUANTIZE_INL_H
#undef GRAPHOPT_CPU_QUANTIZE_INL_H
#else
#define GRAPHOPT_CPU_QUANTIZE_INL_H
#endif

#include <algorithm>

#include "cpu/microkernels/common/math-inl.h"
#include "cpu/microkernels/int8/elementwise.h"

// Quantizing and dequantizing one vector.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<int32_t> kInts;
inline constexpr hn::ScalableTag<uint8_t> kBytes;
inline constexpr size_t kByteLanes = hn::MaxLanes(kBytes);
/// One for each lane of floats.
inline constexpr hn::Rebind<uint8_t, hn::ScalableTag<float>> kFewBytes;

template <class Tag, class T>
HWY_INLINE auto load_some(Tag tag, const T* from, size_t count) {
  return HWY_LIKELY(count == hn::MaxLanes(tag)) ? hn::LoadU(tag, from) : hn::LoadN(tag, from, count);
}

template <class Vector, class Tag, class T>
HWY_INLINE void store_some(Vector value, Tag tag, T* to, size_t count) {
  if (HWY_LIKELY(count == hn::MaxLanes(tag))) return hn::StoreU(value, tag, to);
  hn::StoreN(value, tag, to, count);
}

/// As for_each_vector(), with any number of lanes.
template <size_t kCount, class Body>
HWY_INLINE void for_each_part(size_t length, const Body& body) {
  size_t offset = 0;
  for (; offset + kCount <= length; offset += kCount) body(offset, kCount);
  if (offset < length) body(offset, length - offset);
}

class Decoder {
 public:
  explicit Decoder(int8::U8QuantParams params)
      : flip_(hn::Set(kFewBytes, params.flip)), zero_(hn::Set(kInts, params.zero)) {}

  HWY_INLINE auto whole_steps(const uint8_t* from, size_t count) const {
    return hn::Sub(hn::PromoteTo(kInts, hn::Xor(load_some(kFewBytes, from, count), flip_)), zero_);
  }
  HWY_INLINE Vector steps(const uint8_t* from, size_t count) const {
    return hn::ConvertTo(kFloats, whole_steps(from, count));
  }

 private:
  hn::Vec<decltype(kFewBytes)> flip_;
  hn::Vec<decltype(kInts)> zero_;
};

class Encoder {
 public:
  /// The bounds are real numbers, in order.
  explicit Encoder(int8::U8QuantParams params, float low = -INFINITY, float high = INFINITY)
      : low_(bound(params, low)),
        high_(bound(params, high)),
        zero_(hn::Set(kFewBytes, params.zero ^ params.flip)),
        offset_(hn::Set(kFloatBits,
                        params.zero * 0x0101'0101U - hwy::BitCastScalar<uint32_t>(kRounder) * 0x0101'0101U)),
        flip_(hn::Set(kBytes, params.flip)) {}

  HWY_INLINE void store(Vector steps, uint8_t* to, size_t count) const {
    store_some(hn::Add(hn::TruncateTo(kFewBytes, rounded(steps)), zero_), kFewBytes, to, count);
  }

  /// Each lane gets one byte of each.
  HWY_INLINE auto interleaved(Vector a, Vector b, Vector c, Vector d) const {
    const auto lower = hn::Add(rounded(a), hn::ShiftLeft<8>(rounded(b)));
    const auto upper = hn::Add(hn::ShiftLeft<16>(rounded(c)), hn::ShiftLeft<24>(rounded(d)));
    return hn::Xor(hn::BitCast(kBytes, hn::Add(hn::Add(lower, offset_), upper)), flip_);
  }

 private:
  /// The bits of kRounder, plus the nearest whole number within the bounds.
  HWY_INLINE hn::Vec<decltype(kFloatBits)> rounded(Vector steps) const {
    return hn::BitCast(kFloatBits, hn::Add(hn::Min(hn::Max(steps, low_), high_), splat(kRounder)));
  }

  static Vector bound(int8::U8QuantParams params, float real) {
    return splat(std::clamp(real / params.scale, static_cast<float>(-params.zero),
                            static_cast<float>(255 - params.zero)));
  }

  Vector low_;
  Vector high_;
  hn::Vec<decltype(kFewBytes)> zero_;
  hn::Vec<decltype(kFloatBits)> offset_;
  hn::Vec<decltype(kBytes)> flip_;
};

}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
