#include "cpu/microkernels/typed/gemm.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"
#include "tensor/sizes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/typed/gemm.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using typed::kDepthBlock;
using typed::kTileRows;
using typed::Product;

template <class T>
struct LanesOf {
  static constexpr hn::ScalableTag<T> kTag{};
  static constexpr size_t kCount = hn::MaxLanes(kTag);
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  /// At most `count` elements; the other lanes are zero.
  static HWY_INLINE Vector load(const T* from, size_t count) {
    return HWY_LIKELY(count >= kCount) ? hn::LoadU(kTag, from) : hn::LoadN(kTag, from, count);
  }

  static HWY_INLINE void store(Vector value, T* to, size_t count) {
    HWY_LIKELY(count >= kCount) ? hn::StoreU(value, kTag, to) : hn::StoreN(value, kTag, to, count);
  }
};

template <class T>
const T* element_at(const typed::Matrix& matrix, size_t row, size_t column) {
  return reinterpret_cast<const T*>(matrix.data) + row * matrix.row_step + column * matrix.column_step;
}

/// Packs `width` lines, each of `depth` elements, side by side and with zeros up to kWidth.
template <size_t kWidth, class T>
void pack_lines(const T* from, size_t line_step, size_t depth_step, size_t width, size_t depth,
                T* HWY_RESTRICT to) {
  if (width < kWidth) {
    std::fill_n(to, depth * kWidth, 0);
    for (size_t i = 0; i < width; ++i) {
      for (size_t k = 0; k < depth; ++k) to[k * kWidth + i] = from[i * line_step + k * depth_step];
    }
  } else if (line_step == 1) {
    for (size_t k = 0; k < depth; ++k)
      hwy::CopyBytes<kWidth * sizeof(T)>(from + k * depth_step, to + k * kWidth);
  } else {
    for (size_t k = 0; k < depth; ++k) {
      for (size_t i = 0; i < kWidth; ++i) to[k * kWidth + i] = from[i * line_step + k];
    }
  }
}

/// One row of a register tile. The rows are named one by one, as GCC would keep an array of them in memory.
template <class T>
struct TileRow {
  using L = LanesOf<T>;

  HWY_INLINE TileRow() : left(hn::Zero(L::kTag)), right(left) {}

  HWY_INLINE void add(T a, typename L::Vector b_left, typename L::Vector b_right) {
    const auto factor = hn::Set(L::kTag, a);
    left = hn::MulAdd(factor, b_left, left);
    right = hn::MulAdd(factor, b_right, right);
  }

  HWY_INLINE void store(T* to) const {
    hn::Store(left, L::kTag, to);
    hn::Store(right, L::kTag, to + L::kCount);
  }

  typename L::Vector left;
  typename L::Vector right;
};

template <class T>
HWY_NOINLINE void multiply_tile(const T* a, const T* b, size_t depth, T* tile) {
  using L = LanesOf<T>;
  constexpr size_t kWidth = 2 * L::kCount;
  const auto run = [=](auto... rows) HWY_ATTR {
    static_assert(sizeof...(rows) == kTileRows);
    for (size_t k = 0; k < depth; ++k) {
      const auto left = hn::Load(L::kTag, b + k * kWidth);
      const auto right = hn::Load(L::kTag, b + k * kWidth + L::kCount);
      const T* factor = a + k * kTileRows;
      (rows.add(*factor++, left, right), ...);
    }
    size_t row = 0;
    (rows.store(tile + kWidth * row++), ...);
  };
  const TileRow<T> zero;
  run(zero, zero, zero, zero, zero, zero);
}

template <class T>
void multiply_as(const Product& product, std::byte* scratch) {
  using L = LanesOf<T>;
  constexpr size_t kWidth = 2 * L::kCount;
  const auto [type, a, b, result, result_step, rows, all_depth, columns] = product;
  auto* packed_b = reinterpret_cast<T*>(scratch);
  T* packed_a = packed_b + kDepthBlock * kWidth;
  for (size_t first = 0; first < all_depth; first += kDepthBlock) {
    const size_t depth = std::min(kDepthBlock, all_depth - first);
    for (size_t row = 0; row < rows; row += kTileRows) {
      pack_lines<kTileRows>(element_at<T>(a, row, first), a.row_step, a.column_step, rows - row, depth,
                            packed_a + row * depth);
    }
    for (size_t column = 0; column < columns; column += kWidth) {
      const size_t width = std::min(kWidth, columns - column);
      pack_lines<kWidth>(element_at<T>(b, first, column), b.column_step, b.row_step, width, depth, packed_b);
      for (size_t row = 0; row < rows; row += kTileRows) {
        const size_t height = std::min(kTileRows, rows - row);
        T* to = reinterpret_cast<T*>(result) + row * result_step + column;
        for (size_t i = 0; i < height; ++i) __builtin_prefetch(to + i * result_step + width - 1);
        HWY_ALIGN T tile[kTileRows * kWidth];
        multiply_tile(packed_a + row * depth, packed_b, depth, tile);
        for (size_t i = 0; i < height; ++i, to += result_step) {
          for (size_t j = 0; j < width; j += L::kCount) {
            const auto sums = hn::Load(L::kTag, tile + i * kWidth + j);
            L::store(first == 0 ? sums : hn::Add(sums, L::load(to + j, width - j)), to + j, width - j);
          }
        }
      }
    }
  }
}

/// A long sum is made of partial sums over so many terms, which bounds its rounding error.
constexpr size_t kPartialTerms = 2048;

template <class T>
T dot(const T* a, const T* b, size_t depth) {
  using L = LanesOf<T>;
  constexpr size_t kStep = 4 * L::kCount;
  const auto term = [=](size_t k, typename L::Vector sum) HWY_ATTR {
    return hn::MulAdd(hn::LoadU(L::kTag, a + k), hn::LoadU(L::kTag, b + k), sum);
  };
  auto total = hn::Zero(L::kTag);
  size_t k = 0;
  while (k + kStep <= depth) {
    auto first = hn::Zero(L::kTag);
    auto second = first;
    auto third = first;
    auto fourth = first;
    for (const size_t end = std::min(depth, k + kPartialTerms * L::kCount); k + kStep <= end; k += kStep) {
      first = term(k, first);
      second = term(k + L::kCount, second);
      third = term(k + 2 * L::kCount, third);
      fourth = term(k + 3 * L::kCount, fourth);
    }
    total = hn::Add(total, hn::Add(hn::Add(first, second), hn::Add(third, fourth)));
  }
  for (; k < depth; k += L::kCount)
    total = hn::MulAdd(L::load(a + k, depth - k), L::load(b + k, depth - k), total);
  return hn::ReduceSum(L::kTag, total);
}

/// Adds kLines lines, each times its factor, to the sums, which have whole vectors.
template <size_t kLines, class T>
HWY_INLINE void add_lines(const T* lines, size_t step, const T* factors, size_t length,
                          T* HWY_RESTRICT sums) {
  using L = LanesOf<T>;
  for (size_t i = 0; i < length; i += L::kCount) {
    auto sum = hn::Load(L::kTag, sums + i);
    HWY_UNROLL(8)
    for (size_t k = 0; k < kLines; ++k)
      sum = hn::MulAdd(L::load(lines + k * step + i, length - i), hn::Set(L::kTag, factors[k]), sum);
    hn::Store(sum, L::kTag, sums + i);
  }
}

template <class T>
void combine_lines(const T* lines, size_t step, const T* factors, size_t depth, size_t length, T* result) {
  constexpr size_t kStrip = 2048;
  constexpr size_t kLines = 4;
  HWY_ALIGN T sums[kStrip];
  for (size_t begin = 0; begin < length; begin += kStrip) {
    const size_t width = std::min(kStrip, length - begin);
    for (size_t first = 0; first < depth; first += kPartialTerms) {
      std::fill_n(sums, hwy::RoundUpTo(width, LanesOf<T>::kCount), 0);
      const size_t end = std::min(depth, first + kPartialTerms);
      size_t k = first;
      for (; k + kLines <= end; k += kLines)
        add_lines<kLines>(lines + k * step + begin, step, factors + k, width, sums);
      for (; k < end; ++k) add_lines<1>(lines + k * step + begin, step, factors + k, width, sums);
      for (size_t i = 0; i < width; ++i)
        result[begin + i] = first == 0 ? sums[i] : result[begin + i] + sums[i];
    }
  }
}

template <class T>
void multiply_by_vector_as(const Product& product) {
  const auto* a = reinterpret_cast<const T*>(product.a.data);
  const auto* b = reinterpret_cast<const T*>(product.b.data);
  auto* result = reinterpret_cast<T*>(product.result);
  if (product.a.column_step != 1)
    return combine_lines(a, product.a.column_step, b, product.depth, product.rows, result);
  for (size_t row = 0; row < product.rows; ++row)
    result[row] = dot(a + row * product.a.row_step, b, product.depth);
}

// Signed integers wrap around as unsigned ones do.

void multiply_typed(const Product& product, std::byte* scratch) {
  if (product.type == ElementType::Float64) return multiply_as<double>(product, scratch);
  bit_width(product.type) == 32 ? multiply_as<uint32_t>(product, scratch)
                                : multiply_as<uint64_t>(product, scratch);
}

void multiply_typed_by_vector(const Product& product) {
  if (product.type == ElementType::Float32) return multiply_by_vector_as<float>(product);
  if (product.type == ElementType::Float64) return multiply_by_vector_as<double>(product);
  bit_width(product.type) == 32 ? multiply_by_vector_as<uint32_t>(product)
                                : multiply_by_vector_as<uint64_t>(product);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(multiply_typed);
HWY_EXPORT(multiply_typed_by_vector);

size_t typed::scratch_bytes(size_t rows, size_t element_bytes) {
  return kDepthBlock * (kPanelBytes + hwy::RoundUpTo(rows, kTileRows) * element_bytes);
}

void typed::multiply(const Product& product, std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_typed)(product, scratch);
}

void typed::multiply_by_vector(const Product& product) {
  HWY_DYNAMIC_DISPATCH(multiply_typed_by_vector)(product);
}

}  // namespace graphopt::cpu
#endif
