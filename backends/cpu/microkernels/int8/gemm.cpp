#include "cpu/microkernels/int8/gemm.h"

#include <cstring>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/int8/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/f32/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using integer::Dot;
using integer::kWordBytes;

constexpr hn::ScalableTag<int32_t> kWords;
using Words = hn::Vec<hn::ScalableTag<int32_t>>;

// Without VNNI, a product needs a register of its own on its way into the sum.
constexpr bool kHasVnni = HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3_DL;
constexpr integer::Units kUnits =
    kRegisters.sums > 12 ? integer::Units{kLanes, 24, 4, kHasVnni} : integer::Units{kLanes, 12, 2, kHasVnni};

/// In a Register, and in assembly, for the reasons given there and at accumulate().
HWY_INLINE Register held(Words words) { return bare(hn::BitCast(kFloats, words)); }
HWY_INLINE Words words_of(Register value) { return hn::BitCast(kWords, Vector{value}); }

template <Dot kDot>
HWY_INLINE Register add_dot(Register sum, Register left, Register right) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3_DL
  if constexpr (kDot == Dot::Quads) {
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  } else {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(left), "v"(right));
  }
  return sum;
#elif HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  Register product;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(product) : "v"(left), "v"(right));
  return sum;
#else
  const hn::ScalableTag<int16_t> halves;
  return held(hn::Add(words_of(sum), hn::WidenMulPairwiseAdd(kWords, hn::BitCast(halves, Vector{left}),
                                                             hn::BitCast(halves, Vector{right}))));
#endif
}

HWY_INLINE Register broadcast(const std::byte* address) {
  int32_t word = 0;
  std::memcpy(&word, address, sizeof(word));
  return held(hn::Set(kWords, word));
}

HWY_INLINE Register widened(const std::byte* address) {
  const hn::Rebind<uint8_t, decltype(kWords)> bytes;
  return held(hn::PromoteTo(kWords, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(address))));
}

/// How far a product has come.
struct Cursor {
  const uint32_t* rows;
  int32_t* sums;
  uintptr_t ahead;
  size_t ahead_step;
};

template <Dot kDot, size_t kRows, size_t kVectors>
HWY_FLATTEN void multiply_tiles(const integer::Product& product, Cursor& cursor, size_t tiles) {
  const integer::Left left = product.left;
  const size_t ahead_step = cursor.ahead_step;
  for (; tiles > 0; --tiles) {
    const std::byte* rows[kRows];
    unrolled<kRows>([&](size_t i) { rows[i] = left.data + cursor.rows[i]; });
    Register sums[kRows * kVectors];
    unrolled<kRows * kVectors>(
        [&](size_t i) HWY_ATTR { sums[i] = held(hn::LoadU(kWords, product.start + i % kVectors * kLanes)); });

    const int32_t* panel = product.panel;
    uintptr_t ahead = cursor.ahead;
    for (const size_t run : left.runs) {
      size_t offset = run;
      const size_t end = run + left.run_words * kWordBytes;
      do {
        prefetch(ahead);
        ahead += ahead_step;
        Register weights[kVectors];
        unrolled<kVectors>([&](size_t v)
                               HWY_ATTR { weights[v] = held(hn::Load(kWords, panel + v * kLanes)); });
        unrolled<kRows>([&](size_t i) HWY_ATTR {
          const Register shared = kDot == Dot::Channels ? Register{} : broadcast(rows[i] + offset);
          unrolled<kVectors>([&](size_t v) HWY_ATTR {
            const Register factor = kDot == Dot::Channels ? widened(rows[i] + offset + v * kLanes) : shared;
            sums[i * kVectors + v] = add_dot<kDot>(sums[i * kVectors + v], factor, weights[v]);
          });
        });
        panel += kVectors * kLanes;
      } while ((offset += kWordBytes) != end);
    }

    int32_t* to = cursor.sums;
    unrolled<kRows * kVectors>([&](size_t i)
                                   HWY_ATTR { hn::StoreU(words_of(sums[i]), kWords, to + i * kLanes); });
    cursor = {cursor.rows + kRows, to + kRows * kVectors * kLanes, ahead, ahead_step};
  }
}

template <Dot kDot, size_t kVectors>
void multiply_panel(const integer::Product& product) {
  constexpr size_t kTallest = kUnits.tile_rows(kVectors);
  const size_t rows = product.left.rows.size();
  const size_t words = product.left.runs.size() * product.left.run_words;
  const size_t step =
      std::min(kLineBytes, hwy::DivCeil(kVectors * sizeof(Words) * kTallest, product.all_rows));
  Cursor cursor{product.left.rows.data(), product.sums,
                reinterpret_cast<uintptr_t>(product.panel + words * kVectors * kLanes) +
                    product.rows_done / kTallest * words * step,
                step};
  const auto run = [&](size_t height, size_t tiles) HWY_ATTR {
    with_constant<1, kTallest>(height, [&](auto constant) HWY_ATTR {
      if (tiles > 0) multiply_tiles<kDot, constant, kVectors>(product, cursor, tiles);
    });
  };
  // Tiles differ by one row at most, so that none is too short to keep the multipliers busy.
  const size_t tiles = hwy::DivCeil(rows, kTallest);
  run(rows / tiles + 1, rows % tiles);
  run(rows / tiles, tiles - rows % tiles);
}

void multiply_integers(const integer::Product& product) {
  with_constant<1, kUnits.panel_vectors>(product.vectors, [&](auto vectors) HWY_ATTR {
    if constexpr (kHasVnni) {
      if (product.dot == Dot::Quads) return multiply_panel<Dot::Quads, vectors>(product);
    }
    product.dot == Dot::Pairs ? multiply_panel<Dot::Pairs, vectors>(product)
                              : multiply_panel<Dot::Channels, vectors>(product);
  });
}

size_t repeat_dots() {
  constexpr size_t kSums = 12;
  constexpr size_t kRepeats = 8192;
  constexpr Dot kFastest = kHasVnni ? Dot::Quads : Dot::Pairs;
  volatile int32_t opaque = 1;  // Keeps the compiler from working out the result, or dropping it.
  const Register factor = held(hn::Set(kWords, opaque));
  Register sums[kSums];
  unrolled<kSums>([&](size_t i) HWY_ATTR { sums[i] = held(hn::Set(kWords, opaque)); });
  for (size_t repeat = 0; repeat < kRepeats; ++repeat) {
    // Where the compiler can see the product, it must differ from one time to the next.
    unrolled<kSums>([&](size_t i) HWY_ATTR {
      sums[i] = add_dot<kFastest>(sums[i], kLanes > 4 ? factor : sums[i], factor);
    });
  }
  unrolled<kSums>([&](size_t i) HWY_ATTR { opaque = hn::GetLane(words_of(sums[i])); });
  return kRepeats * kSums * kLanes * (kHasVnni ? 4 : 2);
}

integer::Units units_of_target() { return kUnits; }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(units_of_target);
HWY_EXPORT(multiply_integers);
HWY_EXPORT(repeat_dots);

integer::Units integer::units() { return HWY_DYNAMIC_DISPATCH(units_of_target)(); }

void integer::multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(multiply_integers)(product); }

size_t integer::repeat_multiply_adds() { return HWY_DYNAMIC_DISPATCH(repeat_dots)(); }

}  // namespace graphopt::cpu
#endif
