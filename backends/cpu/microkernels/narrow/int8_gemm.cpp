#include "cpu/microkernels/narrow/int8_gemm.h"

#include <algorithm>
#include <cfloat>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/narrow/int8_gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<int16_t> kShorts;
constexpr hn::ScalableTag<uint8_t> kNibbles;
constexpr size_t kPerWord = 8;
constexpr size_t kMostRows = 4;

/// The terms of one sum in 16 bits. For each word of weights it has the even terms, which meet the bytes' low
/// halves, and then the odd ones.
template <size_t kWords>
struct Group {
  static constexpr size_t kTerms = kWords * kPerWord;

  int32_t quads[2 * kWords];
  float scale;
  float sum;
};

/// Calls body(a Group).
template <class Body>
HWY_INLINE auto with_group(size_t block_rows, const Body& body) {
  return block_rows % Group<4>::kTerms == 0 ? body(Group<4>()) : body(Group<2>());
}

size_t bytes_of_row(size_t depth, size_t block_rows) {
  return with_group(block_rows,
                    [&]<class Terms>(Terms) { return hwy::DivCeil(depth, Terms::kTerms) * sizeof(Terms); });
}

template <class Terms>
HWY_INLINE void quantize_group(const float* a, size_t count, float scale, Vector factor, Terms& group) {
  constexpr hn::Full128<uint8_t> kRun;
  HWY_ALIGN static constexpr uint8_t kEvenFirst[] = {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15};
  constexpr hn::Rebind<int8_t, decltype(kInts)> kSteps;
  HWY_ALIGN int8_t steps[Terms::kTerms];
  auto sums = hn::Zero(kInts);
  for (size_t i = 0; i < Terms::kTerms; i += kLanes) {
    const auto whole = i < count ? hn::NearestInt(hn::Mul(load(a + i, std::min(kLanes, count - i)), factor))
                                 : hn::Zero(kInts);
    sums = hn::Add(sums, whole);
    hn::Store(hn::DemoteTo(kSteps, whole), kSteps, steps + i);
  }
  for (size_t i = 0; i < Terms::kTerms; i += sizeof(kEvenFirst)) {
    hn::StoreU(hn::TableLookupBytes(hn::Load(kRun, reinterpret_cast<const uint8_t*>(steps) + i),
                                    hn::Load(kRun, kEvenFirst)),
               kRun, reinterpret_cast<uint8_t*>(group.quads) + i);
  }
  group.scale = scale;
  group.sum = static_cast<float>(hn::ReduceSum(kInts, sums));
}

HWY_FLATTEN void quantize_blocks(const float* a, size_t depth, size_t block_rows, std::byte* to) {
  with_group(block_rows, [&]<class Terms>(Terms) HWY_ATTR {
    auto* group = reinterpret_cast<Terms*>(to);
    for (size_t first = 0; first < depth; first += block_rows) {
      const size_t end = std::min(first + block_rows, depth);
      Vector peaks = splat(0);
      Vector faults = splat(0);  // NaN if a number is not finite. That goes into the scale.
      for_each_vector(end - first, [&](size_t i, size_t count) HWY_ATTR {
        const Vector x = load(a + first + i, count);
        peaks = hn::Max(peaks, hn::Abs(x));
        faults = hn::MulAdd(x, splat(0), faults);
      });
      const float peak = hn::ReduceMax(kFloats, peaks) + hn::ReduceSum(kFloats, faults);
      const Vector factor = splat(peak > INT8_MAX * FLT_MIN ? INT8_MAX / peak : 0);
      for (size_t k = first; k < end; k += Terms::kTerms)
        quantize_group(a + k, end - k, peak / INT8_MAX, factor, *group++);
    }
  });
}

template <class V>
HWY_INLINE Register held(V vector) {
  return bare(hn::BitCast(kFloats, vector));
}

/// Pairs of products of codes and activations, added to `sum` unless they are the first. In assembly for the
/// reason given at accumulate().
template <bool kIsFirst>
HWY_INLINE void add_pairs(Register& sum, Register codes, Register a) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  if constexpr (kIsFirst) {
    asm volatile("vpmaddubsw %2, %1, %0" : "=v"(sum) : "v"(codes), "v"(a));
  } else {
    Register products;
    asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                 : "+v"(sum), "=&v"(products)
                 : "v"(codes), "v"(a));
  }
#else
  const auto products = hn::SatWidenMulPairwiseAdd(kShorts, hn::BitCast(kNibbles, Vector{codes}),
                                                   hn::BitCast(hn::ScalableTag<int8_t>(), Vector{a}));
  sum = held(kIsFirst ? products : hn::Add(hn::BitCast(kShorts, Vector{sum}), products));
#endif
}

/// Adds a tile's products to `totals`, which lie as [vector][row].
template <class Terms, size_t kRows, size_t kVectors>
HWY_FLATTEN HWY_NOINLINE void multiply_tile(const narrow::Panel panel, const Terms* a, size_t groups,
                                            size_t ahead, Register* totals) {
  constexpr size_t kWidth = kVectors * kLanes;
  constexpr size_t kWords = Terms::kTerms / kPerWord;
  const auto* words = reinterpret_cast<const int32_t*>(panel.data);
  const size_t per_block = panel.block_rows / Terms::kTerms;
  size_t offset = 0;
  size_t left = per_block;
  for (const Terms* end = a + groups; a != end; ++a, words += kWords * kWidth) {
    if (ahead > 0) {
      unrolled<hwy::DivCeil(kWords * kWidth * sizeof(int32_t), kLineBytes)>(
          [&](size_t i) { prefetch(reinterpret_cast<uintptr_t>(words) + ahead + i * kLineBytes); });
      prefetch(reinterpret_cast<uintptr_t>(panel.scales + offset) + ahead / kWords);
    }
    Register sums[kRows * kVectors];
    const auto add_half = [&]<bool kIsFirst>(size_t half) HWY_ATTR {
      Register codes[kVectors];
      unrolled<kVectors>([&](size_t v) HWY_ATTR {
        const auto both = hn::Load(kInts, words + half / 2 * kWidth + v * kLanes);
        codes[v] = held(hn::And(half % 2 == 0 ? both : hn::ShiftRight<4>(both), hn::Set(kInts, 0x0F0F'0F0F)));
      });
      unrolled<kRows>([&](size_t row) HWY_ATTR {
        const Register quad = held(hn::Set(kInts, a[row * groups].quads[half]));
        unrolled<kVectors>([&](size_t v)
                               HWY_ATTR { add_pairs<kIsFirst>(sums[row * kVectors + v], codes[v], quad); });
      });
    };
    add_half.template operator()<true>(0);
    unrolled<2 * kWords - 1>([&](size_t half) HWY_ATTR { add_half.template operator()<false>(half + 1); });

    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      const Vector scales = hn::Load(kFloats, panel.scales + offset + v * kLanes);
      const Vector zeros =
          panel.zeros != nullptr ? hn::Load(kFloats, panel.zeros + offset + v * kLanes) : splat(8);
      unrolled<kRows>([&](size_t row) HWY_ATTR {
        const auto whole = hn::WidenMulPairwiseAdd(
            kInts, hn::BitCast(kShorts, Vector{sums[row * kVectors + v]}), hn::Set(kShorts, 1));
        const Vector steps = hn::NegMulAdd(zeros, splat(a[row * groups].sum), hn::ConvertTo(kFloats, whole));
        Register& total = totals[v * kMostRows + row];
        total = accumulate(total, bare(hn::Mul(steps, splat(a[row * groups].scale))), bare(scales));
      });
    });
    if (--left > 0) continue;
    left = per_block;
    offset += kWidth;
  }
}

HWY_FLATTEN void multiply_panel(const narrow::Panel& panel, const narrow::QuantizedRows& a, const float* bias,
                                const gemm::Result& result) {
  constexpr size_t kPrefetchBytes = 2048;
  with_group(panel.block_rows, [&]<class Terms>(Terms) HWY_ATTR {
    const size_t groups = hwy::DivCeil(a.depth, Terms::kTerms);
    // A lone tile streams the weights. Of several, the last fetches the next panel.
    const size_t ahead =
        a.count <= kMostRows ? kPrefetchBytes : groups * Terms::kTerms * panel.vectors * kLanes / 2;
    for (size_t top = 0; top < a.count; top += kMostRows) {
      const size_t height = std::min(kMostRows, a.count - top);
      Register totals[narrow::kMostInt8Vectors * kMostRows];
      for (size_t v = 0; v < panel.vectors; ++v)
        std::fill_n(totals + v * kMostRows, kMostRows, bare(hn::LoadU(kFloats, bias + v * kLanes)));
      with_constant<1, kMostRows>(height, [&](auto rows) HWY_ATTR {
        with_constant<1, narrow::kMostInt8Vectors>(panel.vectors, [&](auto vectors) HWY_ATTR {
          multiply_tile<Terms, decltype(rows)::value, vectors>(
              panel, reinterpret_cast<const Terms*>(a.data) + top * groups, groups,
              top + height == a.count ? ahead : 0, totals);
        });
      });
      write_rows(
          totals, kMostRows, panel.vectors, 0, height,
          {result.epilogue.at(top * result.row_step), result.row_step, result.vector_step, result.last});
    }
  });
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(bytes_of_row);
HWY_EXPORT(quantize_blocks);
HWY_EXPORT(multiply_panel);

size_t narrow::quantized_bytes(size_t depth, size_t block_rows) {
  return HWY_DYNAMIC_DISPATCH(bytes_of_row)(depth, block_rows);
}

void narrow::quantize_row(const float* a, size_t depth, size_t block_rows, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(quantize_blocks)(a, depth, block_rows, to);
}

void narrow::multiply_quantized(const Panel& panel, const QuantizedRows& a, const float* bias,
                                const gemm::Result& result) {
  HWY_DYNAMIC_DISPATCH(multiply_panel)(panel, a, bias, result);
}

}  // namespace graphopt::cpu
#endif
