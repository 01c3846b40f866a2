#include "cpu/microkernels/int8/unpacked_gemm.h"

#include <algorithm>

#include "cpu/microkernels/int8/gemm.h"
#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/int8/unpacked_gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/int8/quantize-inl.h"

// Pairs of int16 have their zero points subtracted as they are packed. For quads, A is mapped to uint8 and B
// to int8, with their zero points za and zb. The sum of (a - za) * (b - zb) is then
// sum(a * b) - zb * sum(a) - za * sum(b - zb).

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using int8::Factor;
using int8::kWidestPanel;
using int8::UnpackedProduct;
using Ints = hn::Vec<decltype(kInts)>;

constexpr bool kPacksQuads = HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3_DL;
constexpr size_t kPerWord = kPacksQuads ? 4 : 2;
constexpr int32_t kMiddle = 128;

/// What maps its bytes to uint8.
uint8_t flip_of(const Factor& factor) { return factor.is_signed ? kMiddle : 0; }

/// Returns the sum of a row of quads.
uint32_t pack_row(const uint8_t* from, size_t depth, uint8_t flip, uint8_t zero, std::byte* to) {
  constexpr hn::ScalableTag<int16_t> kHalves;
  constexpr hn::Rebind<uint8_t, decltype(kHalves)> kTag;
  constexpr hn::Repartition<uint64_t, decltype(kTag)> kSums;
  auto sums = hn::Zero(kSums);
  for_each_part<hn::MaxLanes(kTag)>(depth, [&](size_t k, size_t count) HWY_ATTR {
    const auto bytes = hn::IfThenElseZero(hn::FirstN(kTag, count),
                                          hn::Xor(load_some(kTag, from + k, count), hn::Set(kTag, flip)));
    if constexpr (kPacksQuads) {
      sums = hn::Add(sums, hn::SumsOf8(bytes));
      hn::StoreU(bytes, kTag, reinterpret_cast<uint8_t*>(to) + k);
    } else {
      hn::StoreU(hn::Sub(hn::PromoteTo(kHalves, bytes), hn::Set(kHalves, zero ^ flip)), kHalves,
                 reinterpret_cast<int16_t*>(to) + k);
    }
  });
  return static_cast<uint32_t>(hn::ReduceSum(kSums, sums));
}

/// Some neighbouring columns of B, and what the results need to know of each.
struct Panel {
  Panel(const UnpackedProduct& product, size_t first_column, size_t most_columns, int32_t* words)
      : first(first_column),
        columns(std::min(most_columns, product.columns - first)),
        width(hwy::RoundUpTo(columns, kLanes)) {
    const Factor& b = product.b;
    for (size_t j = 0; j < width; ++j) {
      const size_t column = first + std::min(j, columns - 1);
      zeros[j] = (b.zeros[column] ^ flip_of(b)) - kMiddle;
      scales[j] = b.scales[column];
    }
    for_each_vector(columns, [&](size_t j, size_t count) HWY_ATTR {
      const Ints all_zeros = hn::Mul(hn::Load(kInts, zeros + j), hn::Set(kInts, product.depth));
      hn::Store(hn::Sub(pack(b, j, count, product.depth, words + j), all_zeros), kInts, sums + j);
    });
  }

  /// One vector of columns. Returns their sums.
  HWY_INLINE Ints pack(const Factor& b, size_t column, size_t count, size_t depth, int32_t* to) const {
    constexpr int kBits = 32 / kPerWord;
    const Decoder decoder({.zero = kMiddle, .flip = flip_of(b)});
    const uint8_t* from = b.data + first + column;
    const Ints subtracted = kPacksQuads ? hn::Zero(kInts) : hn::Load(kInts, zeros + column);
    const size_t step = b.row_step;
    const size_t pitch = width;
    Ints total = hn::Zero(kInts);
    for_each_part<kPerWord>(depth, [&](size_t k, size_t terms) HWY_ATTR {
      Ints word = hn::Zero(kInts);
      for (size_t i = 0; i < terms; ++i) {
        const Ints values = hn::Sub(decoder.whole_steps(from + (k + i) * step, count), subtracted);
        total = hn::Add(total, values);
        word = hn::Or(word, hn::ShiftLeftSame(hn::And(values, hn::Set(kInts, (1 << kBits) - 1)),
                                              static_cast<int>(i) * kBits));
      }
      hn::Store(word, kInts, to + k / kPerWord * pitch);
    });
    return total;
  }

  size_t first;
  size_t columns;
  size_t width;
  HWY_ALIGN int32_t zeros[kWidestPanel];
  HWY_ALIGN int32_t sums[kWidestPanel];  ///< Less the zero points.
  HWY_ALIGN double scales[kWidestPanel];
};

/// In float64, as a sum can have more digits than float32 holds.
void requantize_rows(const UnpackedProduct& product, const int8::QuantizedResult& result, const Panel& panel,
                     size_t first_row, size_t rows, const int32_t* sums) {
  constexpr hn::ScalableTag<double> kReals;
  constexpr hn::Rebind<int32_t, decltype(kReals)> kHalf;
  constexpr hn::ScalableTag<int64_t> kLongs;
  constexpr size_t kCount = hn::MaxLanes(kReals);
  const int32_t least = result.is_signed ? -kMiddle : 0;
  const int32_t zero = result.is_signed ? static_cast<int8_t>(result.zero) : result.zero;
  const auto low = hn::Set(kReals, least - zero);
  const auto high = hn::Set(kReals, least + UINT8_MAX - zero);
  HWY_ALIGN double factors[kWidestPanel];
  for (size_t i = 0; i < rows; ++i, sums += panel.width) {
    const size_t row = first_row + i;
    if (i == 0 || product.a.scales.step > 0) {
      const double scale = product.a.scales[row];
      for (size_t j = 0; j < panel.width; ++j) factors[j] = scale * panel.scales[j] / result.scale;
    }
    const auto bias = hn::Set(kReals, result.biases[row]);
    const auto quantized = [&](size_t j) HWY_ATTR {
      const auto sum = hn::Add(hn::PromoteTo(kReals, hn::Load(kHalf, sums + j)), bias);
      const auto steps = hn::Mul(sum, hn::Load(kReals, factors + j));
      // Adding this rounds, and leaves the number in the low bits.
      const auto rounded = hn::Add(hn::Clamp(steps, low, high), hn::Set(kReals, 0x1.8p52));
      const auto whole = hn::Add(hn::BitCast(kLongs, rounded), hn::Set(kLongs, zero));
      return hn::BitCast(kInts, hn::IfThenZeroElse(hn::RebindMask(kLongs, hn::IsNaN(steps)), whole));
    };
    auto* to = reinterpret_cast<uint8_t*>(product.result) + row * product.result_step + panel.first;
    for_each_vector(panel.columns, [&](size_t j, size_t count) HWY_ATTR {
      const Ints both = hn::ConcatEven(kInts, quantized(j + kCount), quantized(j));
      store_some(hn::TruncateTo(kFewBytes, hn::BitCast(hn::ScalableTag<uint32_t>(), both)), kFewBytes, to + j,
                 count);
    });
  }
}

void finish_rows(const UnpackedProduct& product, const Panel& panel, size_t first_row, size_t rows,
                 const uint32_t* row_sums, int32_t* sums) {
  // Copies, as a vector's store may alias anything.
  const Factor a = product.a;
  const size_t width = panel.width;
  const bool is_final = !product.quantized;
  const size_t step = is_final ? product.result_step : width;
  int32_t* results =
      is_final ? reinterpret_cast<int32_t*>(product.result) + first_row * step + panel.first : sums;
  for_each_vector(
      is_final      ? panel.columns
      : kPacksQuads ? width
                    : 0,
      [&](size_t j, size_t count) HWY_ATTR {
        const Ints zeros = hn::Load(kInts, panel.zeros + j);
        const Ints column_sums = hn::Load(kInts, panel.sums + j);
        Ints offset = hn::Zero(kInts);
        for (size_t i = 0; i < rows; ++i) {
          if (i == 0 || a.zeros.step > 0)
            offset = hn::Mul(column_sums, hn::Set(kInts, a.zeros[first_row + i] ^ flip_of(a)));
          const Ints excess = hn::MulAdd(zeros, hn::Set(kInts, static_cast<int32_t>(row_sums[i])), offset);
          const Ints sum = hn::Load(kInts, sums + i * width + j);
          store_some(kPacksQuads ? hn::Sub(sum, excess) : sum, kInts, results + i * step + j, count);
        }
      });
  if (product.quantized) requantize_rows(product, *product.quantized, panel, first_row, rows, sums);
}

size_t bytes_of_packed_row(size_t depth) {
  return hwy::RoundUpTo(hwy::DivCeil(depth, kPerWord) * int8::kWordBytes, kLineBytes);
}

void multiply_unpacked_product(const UnpackedProduct& product, std::byte* scratch) {
  constexpr size_t kRowsAtOnce = 48;
  static constexpr int32_t kZeros[kWidestPanel] = {};
  static constexpr uint32_t kOneRun[] = {0};
  const size_t pitch = bytes_of_packed_row(product.depth);
  const size_t most_columns = int8::registers().panel_vectors * kLanes;
  auto* words = reinterpret_cast<int32_t*>(scratch);
  std::byte* packed = scratch + kWidestPanel * pitch;
  auto* offsets = reinterpret_cast<uint32_t*>(packed + product.rows * pitch);
  uint32_t* row_sums = offsets + product.rows;
  for (size_t row = 0; row < product.rows; ++row) {
    offsets[row] = row * pitch;
    row_sums[row] = pack_row(product.a.data + row * product.a.row_step, product.depth, flip_of(product.a),
                             product.a.zeros[row], packed + row * pitch);
  }
  HWY_ALIGN int32_t sums[kRowsAtOnce * kWidestPanel];
  for (size_t column = 0; column < product.columns; column += most_columns) {
    const Panel panel(product, column, most_columns, words);
    const bool is_direct = !kPacksQuads && !product.quantized && panel.columns == panel.width;
    for (size_t row = 0, rows = 0; row < product.rows; row += rows) {
      rows = is_direct ? product.rows : std::min(kRowsAtOnce, product.rows - row);
      // Nothing follows the panel, so the prefetching is told to stay in place.
      int8::multiply({.dot = kPacksQuads ? int8::Dot::Vnni : int8::Dot::Pmaddwd,
                      .a = {packed, {offsets + row, rows}, kOneRun, hwy::DivCeil(product.depth, kPerWord)},
                      .panel = words,
                      .vectors = panel.width / kLanes,
                      .start = kZeros,
                      .sums = is_direct ? reinterpret_cast<int32_t*>(product.result) + column : sums,
                      .all_rows = UINT32_MAX,
                      .sums_step = is_direct ? product.result_step : 0});
      if (!is_direct) finish_rows(product, panel, row, rows, row_sums + row, sums);
    }
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(bytes_of_packed_row);
HWY_EXPORT(multiply_unpacked_product);

size_t int8::packed_row_bytes(size_t depth) { return HWY_DYNAMIC_DISPATCH(bytes_of_packed_row)(depth); }

size_t int8::unpacked_scratch_bytes(size_t rows, size_t depth) {
  return (kWidestPanel + rows) * packed_row_bytes(depth) + 2 * rows * sizeof(uint32_t);
}

void int8::multiply_unpacked(const UnpackedProduct& product, std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_unpacked_product)(product, scratch);
}

}  // namespace graphopt::cpu
#endif
