#include "cpu/microkernels/common/transpose.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/common/transpose.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Of a square whose rows have 128 bits. Shuffles are cheap within so many.
template <class T>
constexpr int64_t kSide = 16 / sizeof(T);

/// Transposes one square, or two side by side if the vectors have room. Interleaving each row with the one
/// half a square below rotates the bits of an element's index by one.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE void transpose_squares(D d, const T* from, int64_t from_step, T* to, int64_t to_step) {
  constexpr hn::Full128<T> kRow;
  std::array<hn::Vec<D>, kSide<T>> rows;
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kSide<T>; ++i) {
    if constexpr (hn::MaxLanes(D()) == kSide<T>) {
      rows[i] = hn::LoadU(kRow, from + i * from_step);
    } else {
      rows[i] = hn::Combine(d, hn::LoadU(kRow, from + (i + kSide<T>)*from_step),
                            hn::LoadU(kRow, from + i * from_step));
    }
  }
  constexpr int kRounds = hwy::CeilLog2(kSide<T>);
  HWY_UNROLL(4)
  for (int round = 0; round < kRounds; ++round) {
    std::array<hn::Vec<D>, kSide<T>> mixed;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kSide<T> / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide<T> / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide<T> / 2]);
    }
    HWY_UNROLL(16)
    for (int64_t i = 0; i < kSide<T>; ++i) rows[i] = mixed[i];
  }
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kSide<T>; ++i) hn::StoreU(rows[i], d, to + i * to_step);
}

/// The last squares overlap those before them.
template <class D, class T = hn::TFromD<D>>
HWY_FLATTEN void transpose_in_squares(D d, const Transposition& matrix) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(D()));
  const auto* from = static_cast<const T*>(matrix.from);
  auto* to = static_cast<T*>(matrix.to);
  const int64_t from_step = matrix.from_step;
  const int64_t to_step = matrix.to_step;
  const int64_t rows = matrix.rows;
  const int64_t columns = matrix.columns;
  const auto transpose_at = [=](int64_t row, int64_t column) HWY_ATTR {
    transpose_squares(d, from + column * from_step + row, from_step, to + row * to_step + column, to_step);
  };
  // Rows at such a distance share a cache set or two, so they are finished a few at a time.
  constexpr int64_t kAliasingStep = 2048 / sizeof(T);
  if (to_step > from_step && to_step % kAliasingStep == 0) {
    for (int64_t row = 0; row < rows; row += kSide<T>) {
      for (int64_t column = 0; column < columns; column += kWidth)
        transpose_at(std::min(row, rows - kSide<T>), std::min(column, columns - kWidth));
    }
  } else {
    for (int64_t column = 0; column < columns; column += kWidth) {
      for (int64_t row = 0; row < rows; row += kSide<T>)
        transpose_at(std::min(row, rows - kSide<T>), std::min(column, columns - kWidth));
    }
  }
}

/// Makes pixels of two to four planes. Returns how many.
template <class T>
int64_t interleave(const T* from, int64_t step, T* to, int64_t pixels, int64_t planes) {
  constexpr hn::CappedTag<T, 2 * kSide<T>> kTag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(kTag));
  int64_t done = 0;
  for (; done + kCount <= pixels; done += kCount, from += kCount, to += planes * kCount) {
    const auto first = hn::LoadU(kTag, from);
    const auto second = hn::LoadU(kTag, from + step);
    if (planes == 2) {
      hn::StoreInterleaved2(first, second, kTag, to);
    } else if (planes == 3) {
      hn::StoreInterleaved3(first, second, hn::LoadU(kTag, from + 2 * step), kTag, to);
    } else {
      hn::StoreInterleaved4(first, second, hn::LoadU(kTag, from + 2 * step), hn::LoadU(kTag, from + 3 * step),
                            kTag, to);
    }
  }
  return done;
}

/// Makes two or three planes of pixels. Returns of how many.
template <class T>
int64_t deinterleave(const T* from, T* to, int64_t step, int64_t pixels, int64_t planes) {
  constexpr hn::CappedTag<T, 2 * kSide<T>> kTag;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(kTag));
  int64_t done = 0;
  for (; done + kCount <= pixels; done += kCount, from += planes * kCount, to += kCount) {
    auto first = hn::Zero(kTag);
    auto second = first;
    if (planes == 2) {
      hn::LoadInterleaved2(kTag, from, first, second);
    } else {
      auto third = first;
      hn::LoadInterleaved3(kTag, from, first, second, third);
      hn::StoreU(third, kTag, to + 2 * step);
    }
    hn::StoreU(first, kTag, to);
    hn::StoreU(second, kTag, to + step);
  }
  return done;
}

template <class T>
void transpose_narrow(const Transposition& matrix) {
  const auto [untyped_from, from_step, untyped_to, to_step, rows, columns] = matrix;
  const auto* from = static_cast<const T*>(untyped_from);
  auto* to = static_cast<T*>(untyped_to);
  if (columns < rows) {
    const bool is_packed = columns >= 2 && columns <= 4 && to_step == columns;
    const int64_t done = is_packed ? interleave(from, from_step, to, rows, columns) : 0;
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = done; row < rows; ++row)
        std::memcpy(to + row * to_step + column, from + column * from_step + row, sizeof(T));
    }
  } else {
    const bool is_packed = rows >= 2 && rows <= 3 && from_step == rows;
    const int64_t done = is_packed ? deinterleave(from, to, to_step, columns, rows) : 0;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = done; column < columns; ++column)
        std::memcpy(to + row * to_step + column, from + column * from_step + row, sizeof(T));
    }
  }
}

template <class T>
void transpose_as(const Transposition& matrix) {
  if (std::min(matrix.rows, matrix.columns) < kSide<T>) return transpose_narrow<T>(matrix);
  if (matrix.columns < 2 * kSide<T>) return transpose_in_squares(hn::Full128<T>(), matrix);
  transpose_in_squares(hn::CappedTag<T, 2 * kSide<T>>(), matrix);
}

void transpose_elements(const Transposition& matrix, size_t element_bytes) {
  if (element_bytes == sizeof(uint64_t)) return transpose_as<uint64_t>(matrix);
  if (element_bytes == sizeof(uint32_t)) return transpose_as<uint32_t>(matrix);
  if (element_bytes == sizeof(uint16_t)) return transpose_as<uint16_t>(matrix);
  transpose_as<uint8_t>(matrix);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(transpose_elements);

void transpose(const Transposition& matrix, size_t element_bytes) {
  HWY_DYNAMIC_DISPATCH(transpose_elements)(matrix, element_bytes);
}

}  // namespace graphopt::cpu
#endif
