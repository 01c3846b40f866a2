#include "cpu/microkernels/narrow/gemm.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/narrow/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using narrow::Format;
using narrow::kRun;

constexpr hn::ScalableTag<int32_t> kCodes;

/// The weights come from DRAM, and the processor's own prefetching stops at each page.
template <size_t kBytes>
HWY_INLINE void prefetch_beyond(const void* position) {
  constexpr size_t kDistance = 2048;
  unrolled<hwy::DivCeil(kBytes, kLineBytes)>(
      [&](size_t i) { prefetch(reinterpret_cast<uintptr_t>(position) + kDistance + i * kLineBytes); });
}

template <size_t kVectors>
HWY_INLINE void write_row(Register (&sums)[kVectors], const gemm::Result& result) {
  if (InlineEpilogue::serves(result.epilogue, result.last))
    return InlineEpilogue(result.epilogue).write<kVectors>(sums, 0, 0, result.vector_step);
  Register row[kVectors];
  unrolled<kVectors>([&](size_t v) HWY_ATTR { row[v] = sums[v]; });
  write_rows(row, 1, kVectors, 0, 1, result);
}

template <class Half>
struct Halves {
  static constexpr hn::Rebind<Half, decltype(kFloats)> kTag{};

  static HWY_INLINE Register widened(const Half* from) {
    return bare(hn::PromoteTo(kFloats, hn::LoadU(kTag, from)));
  }

  static HWY_FLATTEN void unpack(const narrow::Panel& panel, size_t first, size_t rows, float* to) {
    const size_t width = panel.vectors * kLanes;
    const Half* from = reinterpret_cast<const Half*>(panel.data) + first * width;
    for (size_t i = 0; i < rows * width; i += kLanes) {
      prefetch_beyond<1>(from + i);
      hn::Store(Vector{widened(from + i)}, kFloats, to + i);
    }
  }

  template <size_t kVectors>
  static HWY_FLATTEN void multiply(const narrow::Panel& panel, const float* a, size_t depth,
                                   const float* bias, const gemm::Result& result) {
    constexpr size_t kChains = 4;  // They hide the latency of the sums.
    const Half* b = reinterpret_cast<const Half*>(panel.data);
    Register parts[kChains][kVectors] = {};
    const auto add_term = [&](size_t chain) HWY_ATTR {
      const Register factor = bare(splat(*a++));
      unrolled<kVectors>([&](size_t v) HWY_ATTR {
        parts[chain][v] = accumulate(parts[chain][v], factor, widened(b + v * kLanes));
      });
      b += kVectors * kLanes;
    };
    for (; depth >= kChains; depth -= kChains) {
      prefetch_beyond<kChains * kVectors * kLanes * sizeof(Half)>(b);
      unrolled<kChains>(add_term);
    }
    for (; depth > 0; --depth) add_term(0);
    Register sums[kVectors];
    unrolled<kVectors>([&](size_t v) HWY_ATTR {
      sums[v] = bare(hn::LoadU(kFloats, bias + v * kLanes)) +
                ((parts[0][v] + parts[1][v]) + (parts[2][v] + parts[3][v]));
    });
    write_row(sums, result);
  }

  static HWY_FLATTEN bool holds(const float* numbers, size_t count) {
    for (size_t i = 0; i < count; i += kLanes) {
      const Vector x = load(numbers + i, std::min(kLanes, count - i));
      if (!hn::AllTrue(kFloats, hn::Eq(x, hn::PromoteTo(kFloats, hn::DemoteTo(kTag, x))))) return false;
    }
    return true;
  }

  static HWY_FLATTEN void shorten(const float* from, size_t count, std::byte* to) {
    for (size_t i = 0; i < count; i += kLanes)
      hn::StoreU(hn::DemoteTo(kTag, hn::LoadU(kFloats, from + i)), kTag, reinterpret_cast<Half*>(to) + i);
  }
};

template <size_t kBits>
struct Codes {
  static constexpr size_t kPerWord = 32 / kBits;
  static constexpr size_t kWords = kRun / kPerWord;

  static HWY_INLINE Register zeros_at(const narrow::Panel& panel, size_t offset) {
    return bare(panel.zeros != nullptr ? hn::Load(kFloats, panel.zeros + offset) : splat(1 << (kBits - 1)));
  }

  /// Calls visit(row, its code less the zero point) for a run of one vector. A weight of zero comes out
  /// exactly.
  template <class Visit>
  static HWY_INLINE void for_each_in_run(const int32_t* words, size_t width, Register zeros,
                                         const Visit& visit) {
    unrolled<kWords>([&](size_t word) HWY_ATTR {
      auto codes = hn::Load(kCodes, words + word * width);
      unrolled<kPerWord>([&](size_t i) HWY_ATTR {
        // Masking a code where it lies spares a shift, but the constants of half a word fill the registers.
        const size_t shift = i * kBits % 16;
        if (i * kBits == 16) codes = hn::ShiftRight<16>(codes);
        const Vector moved =
            hn::ConvertTo(kFloats, hn::And(codes, hn::Set(kCodes, ((1 << kBits) - 1) << shift)));
        visit(word * kPerWord + i,
              bare(shift == 0 ? hn::Sub(moved, Vector{zeros})
                              : hn::MulSub(moved, splat(1.0F / (1 << shift)), Vector{zeros})));
      });
    });
  }

  static HWY_FLATTEN void unpack(const narrow::Panel& given, size_t first, size_t rows, float* to) {
    const narrow::Panel panel = given;  // A copy, as the store of a vector may alias anything.
    const size_t width = panel.vectors * kLanes;
    const int32_t* words = reinterpret_cast<const int32_t*>(panel.data) + first / kPerWord * width;
    size_t block = first / panel.block_rows;
    for (size_t row = first; row < first + rows; row += kRun, words += kWords * width, to += kRun * width) {
      if (row == (block + 1) * panel.block_rows) ++block;
      for (size_t column = 0; column < width; column += kLanes) {
        prefetch_beyond<kWords * sizeof(Vector)>(words + kWords * column);
        const Register scales = bare(hn::Load(kFloats, panel.scales + block * width + column));
        for_each_in_run(words + column, width, zeros_at(panel, block * width + column),
                        [&](size_t k, Register steps) HWY_ATTR {
                          hn::Store(Vector{steps * scales}, kFloats, to + k * width + column);
                        });
      }
    }
  }

  template <size_t kVectors>
  static HWY_FLATTEN void multiply(const narrow::Panel& panel, const float* a, size_t depth,
                                   const float* bias, const gemm::Result& result) {
    constexpr size_t kWidth = kVectors * kLanes;
    const auto* words = reinterpret_cast<const int32_t*>(panel.data);
    Register sums[kVectors];
    unrolled<kVectors>([&](size_t v) HWY_ATTR { sums[v] = bare(hn::LoadU(kFloats, bias + v * kLanes)); });
    for (size_t first = 0, offset = 0; first < depth; first += panel.block_rows, offset += kWidth) {
      prefetch_beyond<kWidth * sizeof(float)>(panel.scales + offset);
      Register parts[kVectors][2] = {};
      for (size_t row = first; row < std::min(first + panel.block_rows, depth);
           row += kRun, words += kWords * kWidth) {
        prefetch_beyond<kWords * kWidth * sizeof(int32_t)>(words);
        unrolled<kVectors>([&](size_t v) HWY_ATTR {
          for_each_in_run(words + v * kLanes, kWidth, zeros_at(panel, offset + v * kLanes),
                          [&](size_t k, Register steps) HWY_ATTR {
                            parts[v][k % 2] = accumulate(parts[v][k % 2], bare(splat(a[row + k])), steps);
                          });
        });
      }
      unrolled<kVectors>([&](size_t v) HWY_ATTR {
        sums[v] = accumulate(sums[v], parts[v][0] + parts[v][1],
                             bare(hn::Load(kFloats, panel.scales + offset + v * kLanes)));
      });
    }
    write_row(sums, result);
  }
};

template <class Weights>
void multiply_one_row(const narrow::Panel& panel, const float* a, size_t depth, const float* bias,
                      const gemm::Result& result) {
  with_constant<1, kRegisters.panel_vectors>(panel.vectors, [&](auto vectors) HWY_ATTR {
    Weights::template multiply<vectors>(panel, a, depth, bias, result);
  });
}

template <class Weights>
constexpr narrow::Microkernels row_for() {
  return {Weights::unpack, multiply_one_row<Weights>};
}

const narrow::Microkernels* narrow_table() {
  static constexpr narrow::Microkernels kTable[] = {row_for<Halves<hwy::float16_t>>(),
                                                    row_for<Halves<hwy::bfloat16_t>>(), row_for<Codes<2>>(),
                                                    row_for<Codes<4>>(), row_for<Codes<8>>()};
  return kTable;
}

bool holds_all(Format format, const float* numbers, size_t count) {
  return (format == Format::Float16 ? Halves<hwy::float16_t>::holds : Halves<hwy::bfloat16_t>::holds)(numbers,
                                                                                                      count);
}

void shorten_all(Format format, const float* from, size_t count, std::byte* to) {
  (format == Format::Float16 ? Halves<hwy::float16_t>::shorten : Halves<hwy::bfloat16_t>::shorten)(from,
                                                                                                   count, to);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(narrow_table);
HWY_EXPORT(holds_all);
HWY_EXPORT(shorten_all);

const narrow::Microkernels& narrow::microkernels(Format format) {
  return HWY_DYNAMIC_DISPATCH(narrow_table)()[static_cast<size_t>(format)];
}

bool narrow::holds(Format format, const float* numbers, size_t count) {
  return HWY_DYNAMIC_DISPATCH(holds_all)(format, numbers, count);
}

void narrow::shorten(Format format, const float* from, size_t count, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(shorten_all)(format, from, count, to);
}

}  // namespace graphopt::cpu
#endif
