#include "cpu/microkernels/int8/elementwise.h"

#include <array>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/int8/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/int8/quantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using int8::U8QuantParams;
using Bytes = hn::Vec<decltype(kBytes)>;

// A true quotient, as its rounding decides the ties.
void quantize_floats(const float* from, uint8_t* to, size_t length, U8QuantParams params) {
  const Encoder encoder({1, params.zero, params.flip});
  const Vector for_nan = splat(static_cast<float>(params.flip - params.zero));  // The reference stores 0.
  for_each_vector(length, [&](size_t i, size_t count) HWY_ATTR {
    const Vector steps = hn::Div(load(from + i, count), splat(params.scale));
    encoder.store(hn::IfThenElse(hn::IsNaN(steps), for_nan, steps), to + i, count);
  });
}

void dequantize_bytes(const uint8_t* from, float* to, size_t length, U8QuantParams params) {
  const Decoder decoder(params);
  for_each_vector(length, [&](size_t i, size_t count) HWY_ATTR {
    store(hn::Mul(decoder.steps(from + i, count), splat(params.scale)), to + i, count);
  });
}

// It skips NaN, so that the range does not depend on how a tensor is divided.
int8::Range find_range(const float* numbers, size_t length) {
  struct Chain {
    Vector least;
    Vector greatest;
  };
  const auto extend = [](Chain& chain, Vector value) HWY_ATTR {
    chain = {at_most(chain.least, value), at_least(chain.greatest, value)};
  };
  // Two at a time halve the chain of comparisons that wait for each other.
  Chain even{splat(0), splat(0)};
  Chain odd = even;
  for_each_part<2 * kLanes>(length, [&](size_t i, size_t count) HWY_ATTR {
    extend(even, load(numbers + i, std::min(count, kLanes)));
    if (count > kLanes) extend(odd, load(numbers + i + kLanes, count - kLanes));
  });
  return {hn::ReduceMin(kFloats, hn::Min(even.least, odd.least)),
          hn::ReduceMax(kFloats, hn::Max(even.greatest, odd.greatest))};
}

void look_up(const uint8_t* lut, const uint8_t* from, uint8_t* to, size_t length) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3_DL
  const auto half = [&](size_t first) HWY_ATTR {
    return [low = hn::LoadU(kBytes, lut + first), high = hn::LoadU(kBytes, lut + first + 64)](Bytes places)
               HWY_ATTR {
                 return hn::TwoTablesLookupLanes(kBytes, low, high, hn::IndicesFromVec(kBytes, places));
               };
  };
#else
  // A shuffle reads 16 entries, and gives 0 for a negative place. So each part holds its difference from the
  // one before, and a byte collects those of all parts up to its own.
  constexpr size_t kParts = 8;
  const auto half = [&](size_t first) HWY_ATTR {
    std::array<Bytes, kParts> parts;
    for (size_t i = 0; i < kParts; ++i) parts[i] = hn::LoadDup128(kBytes, lut + first + 16 * i);
    for (size_t i = kParts - 1; i > 0; --i) parts[i] = hn::Xor(parts[i], parts[i - 1]);
    return [parts](Bytes places) HWY_ATTR {
      Bytes found = hn::Zero(kBytes);
      HWY_UNROLL(8)
      for (const Bytes& part : parts) {
        // x86 reads only those bits by itself.
        const Bytes within =
            HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3 ? places : hn::And(places, hn::Set(kBytes, 0x8F));
        found = hn::Xor(found, hn::TableLookupBytesOr0(part, within));
        places = hn::Sub(places, hn::Set(kBytes, 16));
      }
      return found;
    };
  };
#endif
  const auto lower = half(0);
  const auto upper = half(128);
  for_each_part<kByteLanes>(length, [&](size_t i, size_t count) HWY_ATTR {
    const Bytes bytes = load_some(kBytes, from + i, count);
    const Bytes places = hn::And(bytes, hn::Set(kBytes, 0x7F));
    store_some(hn::IfThenElse(hn::Eq(bytes, places), lower(places), upper(places)), kBytes, to + i, count);
  });
}

/// Reads the four bytes of each lane into four vectors, so that nothing moves between lanes.
class QuadReader {
 public:
  static constexpr float kUnit = 0x1p-16F;  ///< The steps are left in the upper half of a lane.

  QuadReader(int8::Operand bytes, U8QuantParams params)
      : bytes_(bytes),
        first_(hn::Set(kBytes, bytes.data[0])),
        flip_(hn::Set(kBytes, params.flip)),
        zero_(hn::Set(kPairs, params.zero)) {}

  HWY_INLINE Bytes read(size_t offset, size_t count) const {
    return hn::Xor(bytes_.repeats ? first_ : load_some(kBytes, bytes_.data + offset, count), flip_);
  }

  HWY_INLINE Vector steps(Bytes all, size_t byte) const {
    const auto pairs = hn::BitCast(kPairs, all);
    const auto own = byte % 2 == 0 ? hn::And(pairs, hn::Set(kPairs, 0xFF)) : hn::ShiftRight<8>(pairs);
    const auto both = hn::BitCast(kInts, hn::Sub(own, zero_));
    return hn::ConvertTo(kFloats,
                         byte < 2 ? hn::ShiftLeft<16>(both) : hn::And(both, hn::Set(kInts, -0x10000)));
  }

 private:
  static constexpr hn::ScalableTag<uint16_t> kPairs{};

  int8::Operand bytes_;
  Bytes first_;
  Bytes flip_;
  hn::Vec<hn::ScalableTag<uint16_t>> zero_;
};

HWY_FLATTEN void combine_bytes(const int8::BinaryOp& how, int8::Operand a, int8::Operand b, uint8_t* to,
                               size_t length) {
  constexpr float kUnit = QuadReader::kUnit;
  const Encoder encoder(how.to, how.low, how.high);
  const QuadReader left(a, how.a);
  const QuadReader right(b, how.b);
  const Vector left_factor = splat(how.a.scale / how.to.scale * kUnit);
  const Vector right_factor = splat((how.multiplies ? how.b.scale : how.b.scale / how.to.scale) * kUnit);
  const auto run = [&](const auto formula) HWY_ATTR {
    for_each_part<kByteLanes>(length, [&](size_t i, size_t count) HWY_ATTR {
      const auto x = left.read(i, count);
      const auto y = right.read(i, count);
      const auto steps = [&](size_t byte) HWY_ATTR {
        return formula(left.steps(x, byte), hn::Mul(right.steps(y, byte), right_factor));
      };
      store_some(encoder.interleaved(steps(0), steps(1), steps(2), steps(3)), kBytes, to + i, count);
    });
  };
  how.multiplies ? run([=](Vector x, Vector y) HWY_ATTR { return hn::Mul(hn::Mul(x, left_factor), y); })
                 : run([=](Vector x, Vector y) HWY_ATTR { return hn::MulAdd(x, left_factor, y); });
}

void flip_bytes(const uint8_t* from, uint8_t* to, size_t length, U8QuantParams params) {
  for_each_part<kByteLanes>(length, [&](size_t i, size_t count) HWY_ATTR {
    store_some(hn::Xor(load_some(kBytes, from + i, count), hn::Set(kBytes, params.flip)), kBytes, to + i,
               count);
  });
}

void widen_bytes(const uint8_t* from, int16_t* to, size_t length, U8QuantParams params) {
  constexpr hn::ScalableTag<int16_t> kHalves;
  constexpr hn::Rebind<uint8_t, hn::ScalableTag<int16_t>> kNarrow;
  for_each_part<hn::MaxLanes(kHalves)>(length, [&](size_t i, size_t count) HWY_ATTR {
    const auto bytes = hn::Xor(load_some(kNarrow, from + i, count), hn::Set(kNarrow, params.flip));
    store_some(hn::Sub(hn::PromoteTo(kHalves, bytes), hn::Set(kHalves, params.zero)), kHalves, to + i, count);
  });
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(quantize_floats);
HWY_EXPORT(dequantize_bytes);
HWY_EXPORT(find_range);
HWY_EXPORT(look_up);
HWY_EXPORT(combine_bytes);
HWY_EXPORT(flip_bytes);
HWY_EXPORT(widen_bytes);

void int8::quantize(const float* from, uint8_t* to, size_t count, U8QuantParams params) {
  HWY_DYNAMIC_DISPATCH(quantize_floats)(from, to, count, params);
}

void int8::dequantize(const uint8_t* from, float* to, size_t count, U8QuantParams params) {
  HWY_DYNAMIC_DISPATCH(dequantize_bytes)(from, to, count, params);
}

int8::Range int8::range_of(const float* numbers, size_t count) {
  return HWY_DYNAMIC_DISPATCH(find_range)(numbers, count);
}

void int8::apply_lut(const uint8_t* lut, const uint8_t* from, uint8_t* to, size_t count) {
  HWY_DYNAMIC_DISPATCH(look_up)(lut, from, to, count);
}

void int8::combine(const BinaryOp& binary_op, Operand a, Operand b, uint8_t* to, size_t count) {
  HWY_DYNAMIC_DISPATCH(combine_bytes)(binary_op, a, b, to, count);
}

void int8::flip(const uint8_t* from, uint8_t* to, size_t count, U8QuantParams params) {
  HWY_DYNAMIC_DISPATCH(flip_bytes)(from, to, count, params);
}

void int8::widen(const uint8_t* from, int16_t* to, size_t count, U8QuantParams params) {
  HWY_DYNAMIC_DISPATCH(widen_bytes)(from, to, count, params);
}

}  // namespace graphopt::cpu
#endif
