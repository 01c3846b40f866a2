#include "cpu/microkernels/int8/gemm.h"

#include <cstring>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/int8/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using int8::Dot;
using int8::kWordBytes;

constexpr hn::ScalableTag<int32_t> kWords;
using Words = hn::Vec<hn::ScalableTag<int32_t>>;

// Without VNNI, a product needs a register of its own on its way into the sum.
constexpr bool kHasVnni = HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3_DL;
constexpr bool kHasPmaddubsw = HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2;
constexpr int8::Registers kInt8Registers = kRegisters.sums > 12
                                               ? int8::Registers{kLanes, 24, 4, kHasVnni}
                                               : int8::Registers{kLanes, 12, 2, kHasVnni, kHasPmaddubsw};

/// In a Register, and in assembly, for the reasons given there and at accumulate().
HWY_INLINE Register held(Words words) { return bare(hn::BitCast(kFloats, words)); }
HWY_INLINE Words words_of(Register value) { return hn::BitCast(kWords, Vector{value}); }

template <Dot kDot>
HWY_INLINE Register add_dot(Register sum, Register a, Register b) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3_DL
  if constexpr (kDot == Dot::Vnni) {
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  } else {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  }
  return sum;
#elif HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  Register product;
  asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(product) : "v"(a), "v"(b));
  return sum;
#else
  const hn::ScalableTag<int16_t> halves;
  return held(hn::Add(words_of(sum), hn::WidenMulPairwiseAdd(kWords, hn::BitCast(halves, Vector{a}),
                                                             hn::BitCast(halves, Vector{b}))));
#endif
}

/// Without VNNI, the even and the odd bytes are widened in registers.
template <Dot kDot>
HWY_INLINE Register add_product(Register sum, Register a, Register b) {
  if constexpr (kDot == Dot::Vnni && !kHasVnni) {
    const auto unsigned_a = hn::BitCast(hn::ScalableTag<uint16_t>(), Vector{a});
    const auto signed_b = hn::BitCast(hn::ScalableTag<int16_t>(), Vector{b});
    const auto whole = [](auto halves) HWY_ATTR { return bare(hn::BitCast(kFloats, halves)); };
    sum =
        add_dot<Dot::Pmaddwd>(sum, whole(hn::ShiftRight<8>(unsigned_a)), whole(hn::ShiftRight<8>(signed_b)));
    return add_dot<Dot::Pmaddwd>(sum, whole(hn::ShiftRight<8>(hn::ShiftLeft<8>(unsigned_a))),
                                 whole(hn::ShiftRight<8>(hn::ShiftLeft<8>(signed_b))));
  } else {
    return add_dot<kDot>(sum, a, b);
  }
}

#if HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
/// With both products ahead of both additions, Zen spreads them better over its ports.
HWY_INLINE void add_two_dots(Register& left, Register& right, Register a, Register b, Register c) {
  Register product;
  asm volatile("vpmaddwd %4, %2, %3; vpmaddwd %5, %2, %2; vpaddd %3, %0, %0; vpaddd %2, %1, %1"
               : "+v"(left), "+v"(right), "+&v"(a), "=&v"(product)
               : "v"(b), "v"(c));
}
#endif

HWY_INLINE Register broadcast(const std::byte* address) {
  int32_t word = 0;
  std::memcpy(&word, address, sizeof(word));
  return held(hn::Set(kWords, word));
}

HWY_INLINE Register widened(const std::byte* address) {
  const hn::Rebind<uint8_t, decltype(kWords)> bytes;
  return held(hn::PromoteTo(kWords, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(address))));
}

/// The position in a column of register tiles.
struct Cursor {
  const uint32_t* rows;
  int32_t* sums;
  uintptr_t ahead;
  size_t ahead_step;
};

template <Dot kDot, size_t kRows, size_t kVectors>
HWY_FLATTEN void multiply_tiles(const int8::GemmArgs& args, Cursor& cursor, size_t tiles) {
  const int8::MatrixA a = args.a;
  const size_t ahead_step = cursor.ahead_step;
  for (; tiles > 0; --tiles) {
    const std::byte* rows[kRows];
    unrolled<kRows>([&](size_t i) { rows[i] = a.data + cursor.rows[i]; });
    Register sums[kRows * kVectors];
    unrolled<kRows * kVectors>(
        [&](size_t i) HWY_ATTR { sums[i] = held(hn::LoadU(kWords, args.start + i % kVectors * kLanes)); });

    if (args.sums_step > 0) {
      unrolled<kRows>(
          [&](size_t i) { prefetch(reinterpret_cast<uintptr_t>(cursor.sums + i * args.sums_step)); });
    }

    const int32_t* panel = args.panel;
    uintptr_t ahead = cursor.ahead;
    for (const size_t run : a.runs) {
      size_t offset = run;
      const size_t end = run + a.run_words * kWordBytes;
      do {
        prefetch(ahead);
        ahead += ahead_step;
        Register weights[kVectors];
        unrolled<kVectors>([&](size_t v)
                               HWY_ATTR { weights[v] = held(hn::Load(kWords, panel + v * kLanes)); });
        unrolled<kRows>([&](size_t i) HWY_ATTR {
          const Register shared = kDot == Dot::Depthwise ? Register{} : broadcast(rows[i] + offset);
#if HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
          if constexpr (kDot == Dot::Pmaddwd && kVectors == 2)
            return add_two_dots(sums[2 * i], sums[2 * i + 1], shared, weights[0], weights[1]);
#endif
          unrolled<kVectors>([&](size_t v) HWY_ATTR {
            const Register factor = kDot == Dot::Depthwise ? widened(rows[i] + offset + v * kLanes) : shared;
            sums[i * kVectors + v] = add_product<kDot>(sums[i * kVectors + v], factor, weights[v]);
          });
        });
        panel += kVectors * kLanes;
      } while ((offset += kWordBytes) != end);
    }

    int32_t* to = cursor.sums;
    const size_t step = args.sums_step > 0 ? args.sums_step : kVectors * kLanes;
    unrolled<kRows * kVectors>([&](size_t i) HWY_ATTR {
      hn::StoreU(words_of(sums[i]), kWords, to + i / kVectors * step + i % kVectors * kLanes);
    });
    cursor = {cursor.rows + kRows, to + kRows * step, ahead, ahead_step};
  }
}

#if HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
HWY_ALIGN constexpr int16_t kOnes[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

/// The 16-bit sums of a register tile. A word of four products costs two instructions, as one of two does
/// with Pmaddwd.
template <size_t kRows, size_t kVectors>
class NarrowSums {
 public:
  using Rows = const std::byte* [kRows];

  /// Multiplies one word. The first word replaces the sums.
  template <bool kIsFirst>
  HWY_INLINE void take(const Rows& rows, size_t offset, const int32_t* panel) {
    Register weights[kVectors];
    unrolled<kVectors>([&](size_t v) HWY_ATTR { weights[v] = held(hn::Load(kWords, panel + v * kLanes)); });
    unrolled<kRows>([&](size_t i) HWY_ATTR {
      const Register a = broadcast(rows[i] + offset);
      unrolled<kVectors>([&](size_t v) HWY_ATTR {
        Register& sum = sums_[i * kVectors + v];
        if constexpr (kIsFirst) {
          asm volatile("vpmaddubsw %2, %1, %0" : "=v"(sum) : "v"(a), "v"(weights[v]));
        } else {
          Register product;
          asm volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                       : "+v"(sum), "=&v"(product)
                       : "v"(a), "v"(weights[v]));
        }
      });
    });
  }

  HWY_INLINE void add_to(int32_t* wide) {
    // This keeps the compiler from hoisting the ones and each sum's address, for which no register is free.
    Register ones;
    asm volatile("vpbroadcastd %2, %0" : "=v"(ones), "+r"(wide) : "m"(kOnes));
    unrolled<kRows * kVectors>([&](size_t i) HWY_ATTR {
      auto& memory = *reinterpret_cast<int32_t (*)[kLanes]>(wide + i * kLanes);
      asm volatile("vpmaddwd %2, %0, %0; vpaddd %1, %0, %0; vmovdqu %0, %1"
                   : "+v"(sums_[i]), "+m"(memory)
                   : "v"(ones));
    });
  }

 private:
  Register sums_[kRows * kVectors];
};

/// Multiplies one word by those weights that the mask leaves, and widens the products at once.
template <size_t kRows, size_t kVectors>
HWY_INLINE void add_lone_word(Register (&sums)[kRows * kVectors], const std::byte* (&rows)[kRows],
                              size_t offset, const int32_t* panel, int32_t mask = -1) {
  Register weights[kVectors];
  unrolled<kVectors>([&](size_t v) HWY_ATTR {
    weights[v] = held(hn::And(hn::Load(kWords, panel + v * kLanes), hn::Set(kWords, mask)));
  });
  unrolled<kRows>([&](size_t i) HWY_ATTR {
    const Register a = broadcast(rows[i] + offset);
    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      Register product;
      asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                   : "+v"(sums[i * kVectors + v]), "=&v"(product)
                   : "v"(a), "v"(weights[v]), "m"(kOnes));
    });
  });
}

template <Dot kDot, size_t kRows, size_t kVectors>
  requires(kDot == Dot::Pmaddubsw)
HWY_FLATTEN void multiply_tiles(const int8::GemmArgs& args, Cursor& cursor, size_t tiles) {
  constexpr size_t kWidth = kVectors * kLanes;
  const size_t ahead_step = cursor.ahead_step;
  const int32_t* const end = args.panel + args.a.run_words * kWidth;
  for (; tiles > 0; --tiles) {
    const std::byte* rows[kRows];
    unrolled<kRows>([&](size_t i) { rows[i] = args.a.data + cursor.rows[i]; });
    int32_t* to = cursor.sums;
    unrolled<kRows * kVectors>([&](size_t i) HWY_ATTR {
      hn::StoreU(hn::LoadU(kWords, args.start + i % kVectors * kLanes), kWords, to + i * kLanes);
    });

    NarrowSums<kRows, kVectors> sums;
    const int32_t* panel = args.panel;
    uintptr_t ahead = cursor.ahead;
    const auto advance = [&]() HWY_ATTR {
      prefetch(ahead);
      ahead += ahead_step;
      panel += kWidth;
    };
    const int8::WordGroup* group = args.groups;
    for (; panel != end && group->words > 1; ++group) {
      size_t offset = group->first * kWordBytes;
      const size_t group_end = offset + group->words * kWordBytes;
      sums.template take<true>(rows, offset, panel);
      for (advance(); (offset += kWordBytes) != group_end; advance())
        sums.template take<false>(rows, offset, panel);
      sums.add_to(to);
    }
    Register wide[kRows * kVectors];
    unrolled<kRows * kVectors>([&](size_t i)
                                   HWY_ATTR { wide[i] = held(hn::LoadU(kWords, to + i * kLanes)); });
    for (; panel != end && group->words > 0; ++group, advance())
      add_lone_word<kRows, kVectors>(wide, rows, group->first * kWordBytes, panel);
    for (; panel != end; ++group, advance()) {
      constexpr int32_t kEvenBytes = 0x00FF'00FF;
      for (const int32_t mask : {kEvenBytes, ~kEvenBytes})
        add_lone_word<kRows, kVectors>(wide, rows, group->first * kWordBytes, panel, mask);
    }
    unrolled<kRows * kVectors>([&](size_t i)
                                   HWY_ATTR { hn::StoreU(words_of(wide[i]), kWords, to + i * kLanes); });
    cursor = {cursor.rows + kRows, to + kRows * kWidth, ahead, ahead_step};
  }
}
#endif

template <Dot kDot, size_t kVectors>
void multiply_panel(const int8::GemmArgs& args) {
  constexpr size_t kTallest = kDot == Dot::Vnni && !kHasVnni ? 1 : kInt8Registers.tile_rows(kVectors);
  const size_t rows = args.a.rows.size();
  const size_t words = args.a.runs.size() * args.a.run_words;
  const size_t step = std::min(kLineBytes, hwy::DivCeil(kVectors * sizeof(Words) * kTallest, args.all_rows));
  Cursor cursor{args.a.rows.data(), args.sums,
                reinterpret_cast<uintptr_t>(args.panel + words * kVectors * kLanes) +
                    args.rows_done / kTallest * words * step,
                step};
  const auto run = [&](size_t height, size_t tiles) HWY_ATTR {
    with_constant<1, kTallest>(height, [&](auto constant) HWY_ATTR {
      if (tiles > 0) multiply_tiles<kDot, constant, kVectors>(args, cursor, tiles);
    });
  };
  // Tiles differ by one row at most, so that none is too short to keep the FMA units busy.
  const size_t tiles = hwy::DivCeil(rows, kTallest);
  run(rows / tiles + 1, rows % tiles);
  run(rows / tiles, tiles - rows % tiles);
}

void multiply_int8(const int8::GemmArgs& args) {
  with_constant<1, kInt8Registers.panel_vectors>(args.vectors, [&](auto vectors) HWY_ATTR {
    if (args.dot == Dot::Vnni) return multiply_panel<Dot::Vnni, vectors>(args);
    if constexpr (kHasPmaddubsw) {
      if (args.dot == Dot::Pmaddubsw) return multiply_panel<Dot::Pmaddubsw, vectors>(args);
    }
    args.dot == Dot::Pmaddwd ? multiply_panel<Dot::Pmaddwd, vectors>(args)
                             : multiply_panel<Dot::Depthwise, vectors>(args);
  });
}

size_t repeat_dots() {
  constexpr size_t kSums = 12;
  constexpr size_t kRepeats = 8192;
  constexpr Dot kFastest = kHasVnni ? Dot::Vnni : Dot::Pmaddwd;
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

int8::Registers registers_of_target() { return kInt8Registers; }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(registers_of_target);
HWY_EXPORT(multiply_int8);
HWY_EXPORT(repeat_dots);

int8::Registers int8::registers() { return HWY_DYNAMIC_DISPATCH(registers_of_target)(); }

void int8::multiply(const GemmArgs& args) { HWY_DYNAMIC_DISPATCH(multiply_int8)(args); }

size_t int8::repeat_multiply_adds() { return HWY_DYNAMIC_DISPATCH(repeat_dots)(); }

}  // namespace graphopt::cpu
#endif
