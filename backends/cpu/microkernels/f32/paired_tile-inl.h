// Highway includes this once for each target, hence a guard that toggles.
#if defined(GRAPHOPT_CPU_PAIRED_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GRAPHOPT_CPU_PAIRED_TILE_INL_H
#undef GRAPHOPT_CPU_PAIRED_TILE_INL_H
#else
#define GRAPHOPT_CPU_PAIRED_TILE_INL_H
#endif

#include <numbers>

#include "cpu/microkernels/common/register_tile-inl.h"
#include "cpu/microkernels/f32/paired_gemm.h"
#include "platform/memory.h"

// The register tile of the paired GEMM, and the scaling of its operands.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE::paired_tile {

using gemm::kChunk;

// Besides the sums, a pair of terms takes four vectors of B, two of A, and two factors.
inline constexpr size_t kRows = kRegisters.sums > 12 ? 8 : 4;
inline constexpr size_t kSums = 2 * kRows;
inline constexpr size_t kMostChunks = kLanes > 8 ? 16 : 24;
inline constexpr size_t kTermsPerPair = 4;

/// A tile of packed A is this, and then its elements as [chunk][row][column].
struct alignas(kLineBytes) Header {
  float corrections[kRows];    ///< The negated sums of a0 * a1.
  float magnitudes[2][kRows];  ///< Of the rows that the products go to. Only Strassen has a second set.
  bool is_regular;             ///< Whether the identity suits all rows. If not, the rest is unset.
};

constexpr size_t tile_floats(size_t chunks) {
  return sizeof(Header) / sizeof(float) + chunks * kRows * kChunk;
}

/// A chunk of a row of A, or with four lanes half of one.
inline constexpr hn::CappedTag<float, kChunk> kPiece;
inline constexpr size_t kPieceLanes = hn::MaxLanes(kPiece);
using Piece = hn::Vec<decltype(kPiece)>;

/// A lane for each of four rows.
inline constexpr hn::Full128<float> kQuad;
using Quad = hn::Vec<decltype(kQuad)>;

/// Rows past the end repeat the last.
HWY_INLINE const float* row_of(const gemm::MatrixA& a, size_t row) {
  return a.data + a.rows[std::min(row, a.rows.size() - 1)];
}

/// Adds a0 * a1 to the even lanes.
HWY_INLINE Piece add_pairs(Piece x, Piece sums) { return hn::MulAdd(x, hn::DupOdd(x), sums); }

/// The sum of each row's lanes, or of the even ones.
template <bool kTakesAll>
HWY_INLINE Quad sum_by_row(const Piece (&sums)[4]) {
  Quad quads[4];
  unrolled<4>([&](size_t i) HWY_ATTR {
    quads[i] = hn::ResizeBitCast(kQuad, sums[i]);
    if constexpr (kPieceLanes > 4)
      quads[i] = hn::Add(quads[i], hn::ResizeBitCast(kQuad, hn::SwapAdjacentBlocks(sums[i])));
  });
  const auto merged = [&](Quad x, Quad y) HWY_ATTR {
    const Quad even = hn::ConcatEven(kQuad, y, x);
    return kTakesAll ? hn::Add(even, hn::ConcatOdd(kQuad, y, x)) : even;
  };
  return merged(merged(quads[0], quads[1]), merged(quads[2], quads[3]));
}

template <class V>
HWY_INLINE V nearest_power_of_two(V x) {
  constexpr hn::DFromV<V> kTag;
  return hn::And(hn::Mul(x, hn::Set(kTag, std::numbers::sqrt2_v<float>)), hn::Inf(kTag));
}

/// The scales of four rows of a block of A. Each column is first weighted by the magnitude of its row of B.
struct RowScales {
  /// Calls visit(row, chunk, column in the chunk, weighted elements).
  template <class Visit>
  HWY_INLINE RowScales(const gemm::MatrixA& a, size_t top, const float* weights, const Visit& visit) {
    const float* const rows[] = {row_of(a, top), row_of(a, top + 1), row_of(a, top + 2), row_of(a, top + 3)};
    const float* const later_rows[] = {row_of(a, top + 8), row_of(a, top + 9), row_of(a, top + 10),
                                       row_of(a, top + 11)};
    const size_t chunks = a.columns.size();
    Piece sizes[4];
    Piece squares[4];
    unrolled<4>([&](size_t i) HWY_ATTR { sizes[i] = squares[i] = hn::Zero(kPiece); });
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
      const size_t column = a.columns[chunk];
      // Either two rows or two chunks share a cache line.
      unrolled<2>([&](size_t i) { prefetch(later_rows[2 * i + chunk % 2] + column); });
      for (size_t k = 0; k < kChunk; k += kPieceLanes) {
        const Piece weight = hn::LoadU(kPiece, weights + chunk * kChunk + k);
        unrolled<4>([&](size_t i) HWY_ATTR {
          const Piece x = hn::Mul(hn::LoadU(kPiece, rows[i] + column + k), weight);
          sizes[i] = hn::Add(sizes[i], hn::Abs(x));
          squares[i] = hn::MulAdd(x, x, squares[i]);
          visit(i, chunk, k, x);
        });
      }
    }

    const auto all = [&](float number) HWY_ATTR { return hn::Set(kQuad, number); };
    const Quad size = sum_by_row<true>(sizes);
    const Quad square = sum_by_row<true>(squares);
    const auto is_even = hn::And(hn::Ge(hn::Mul(size, size), hn::Mul(square, all(paired::kFewestTerms))),
                                 hn::And(hn::Gt(square, all(0x1p-80F)), hn::Lt(square, all(0x1p80F))));
    const Quad magnitude =
        nearest_power_of_two(hn::Sqrt(hn::Div(square, all(static_cast<float>(chunks * kChunk)))));
    are_regular = hn::AllTrue(kQuad, hn::Or(is_even, hn::Eq(size, all(0))));
    hn::Store(hn::IfThenElseZero(is_even, magnitude), kQuad, magnitudes);
    hn::Store(hn::IfThenElseZero(is_even, hn::Div(all(1), magnitude)), kQuad, reciprocals);
  }

  HWY_ALIGN float magnitudes[4];  ///< A row of zeros has 0 for both.
  HWY_ALIGN float reciprocals[4];
  bool are_regular;
};

/// Reads a block of a panel, scaled. A lone vector is taken twice.
struct ScaledPanel {
  HWY_INLINE ScaledPanel(const gemm::PanelB& b, paired::Scales of_depth, paired::Scales of_columns)
      : data(b.data), step(b.vectors * kLanes), factors(of_depth.reciprocals) {
    unrolled<2>([&](size_t v) HWY_ATTR {
      reciprocals[v] = bare(hn::LoadU(kFloats, of_columns.reciprocals + v * (step - kLanes)));
      magnitudes[v] = bare(hn::LoadU(kFloats, of_columns.magnitudes + v * (step - kLanes)));
    });
  }

  HWY_INLINE Register operator()(size_t row, size_t v) const {
    return bare(hn::Load(kFloats, data + row * step + v * (step - kLanes))) * reciprocals[v] * factors[row];
  }

  const float* data;
  size_t step;
  const float* factors;
  Register reciprocals[2];
  Register magnitudes[2];
};

/// A block of B as [row][vector].
struct PackedB {
  template <class Read>
  HWY_INLINE PackedB(size_t chunks, const Read read) {
    Register pairs[2] = {};
    for (size_t k = 0; k < chunks * kChunk; k += kTermsPerPair) {
      Register terms[2 * kTermsPerPair];
      unrolled<2 * kTermsPerPair>([&](size_t i)
                                      HWY_ATTR { weights[2 * k + i] = terms[i] = read(k + i / 2, i % 2); });
      unrolled<2>([&](size_t v) HWY_ATTR { pairs[v] = accumulate(pairs[v], terms[v], terms[2 + v]); });
    }
    unrolled<2>([&](size_t v) HWY_ATTR { corrections[v] = pairs[v]; });
  }

  Register corrections[2];
  alignas(kLineBytes) Register weights[2 * kMostChunks * kChunk];
};

/// In assembly, as accumulate() is.
HWY_INLINE Register add_in_order(Register a, Register b) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  Register sum;
  asm volatile("vaddps %2, %1, %0" : "=v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return a + b;
#endif
}

/// Four terms of a tile's sums.
HWY_INLINE void add_terms(Register (&sums)[kSums], const float* a, const Register* b) {
  Register pair[4];
  unrolled<4>([&](size_t i) HWY_ATTR { pair[i] = b[i]; });
  unrolled<kRows>([&](size_t row) HWY_ATTR {
    const Register first = bare(splat(a[row * kChunk]));
    const Register second = bare(splat(a[row * kChunk + 1]));
    unrolled<2>([&](size_t v) HWY_ATTR {
      const Register left = add_in_order(first, pair[2 + v]);
      sums[2 * row + v] = accumulate(sums[2 * row + v], left, add_in_order(second, pair[v]));
    });
  });
  unrolled<kTermsPerPair - 2>([&](size_t plain) HWY_ATTR {
    const size_t term = 2 + plain;
    const Register weights[] = {b[2 * term], b[2 * term + 1]};
    unrolled<kRows>([&](size_t row) HWY_ATTR {
      const Register factor = bare(splat(a[row * kChunk + term]));
      unrolled<2>([&](size_t v)
                      HWY_ATTR { sums[2 * row + v] = accumulate(sums[2 * row + v], factor, weights[v]); });
    });
  });
}

/// The scaled products of a regular tile.
template <bool kPrefetchesA>
HWY_INLINE void multiply_tile(Register (&sums)[kSums], const float* tile, size_t chunks, const PackedB& b) {
  const auto& header = *reinterpret_cast<const Header*>(tile);
  unrolled<kSums>([&](size_t i) HWY_ATTR { sums[i] = header.corrections[i / 2] - b.corrections[i % 2]; });
  const float* a = tile + tile_floats(0);
  const Register* weights = b.weights;
  const float* end = tile + tile_floats(chunks);
  do {
    if constexpr (kPrefetchesA)
      unrolled<kRows * kChunk / kLineFloats>([&](size_t i) { prefetch(a + (16 + i) * kLineFloats); });
    add_terms(sums, a, weights);
    add_terms(sums, a + kTermsPerPair, weights + 2 * kTermsPerPair);
    weights += 2 * kChunk;
  } while ((a += kRows * kChunk) != end);
}

/// A tile's plain products, from the operands as they are. Sparse activations have many such tiles.
HWY_FLATTEN HWY_NOINLINE inline void multiply_irregular(const gemm::MatrixA& a, const gemm::PanelB& panel,
                                                        size_t top, Register* products) {
  const float* rows[kRows];
  unrolled<kRows>([&](size_t i) { rows[i] = row_of(a, top + i); });
  const size_t step = panel.vectors * kLanes;
  const float* b = panel.data;
  Register sums[kSums] = {};
  for (const uint32_t column : a.columns) {
    unrolled<kChunk>([&](size_t k) HWY_ATTR {
      const Register weights[] = {bare(hn::Load(kFloats, b)), bare(hn::Load(kFloats, b + step - kLanes))};
      unrolled<kRows>([&](size_t row) HWY_ATTR {
        const Register factor = bare(splat(rows[row][column + k]));
        unrolled<2>([&](size_t v)
                        HWY_ATTR { sums[2 * row + v] = accumulate(sums[2 * row + v], factor, weights[v]); });
      });
      b += step;
    });
  }
  unrolled<kSums>([&](size_t i) HWY_ATTR { products[i] = sums[i]; });
}

/// Spreads the prefetches of some bytes evenly over so many tiles.
class Prefetcher {
 public:
  Prefetcher(const float* first, size_t bytes, size_t tiles)
      : first_(reinterpret_cast<uintptr_t>(first)), share_(kStep * hwy::DivCeil(bytes / kStep, tiles)) {}

  HWY_INLINE void at(size_t tile) const {
    uintptr_t ahead = first_ + tile * share_;
    for (const uintptr_t end = ahead + share_; ahead != end; ahead += kStep) {
      prefetch(ahead);
      prefetch(ahead + kLineBytes);
    }
  }

 private:
  static constexpr size_t kStep = 2 * kLineBytes;

  uintptr_t first_;
  size_t share_;
};

/// Prefetches what the epilogue of some rows of a panel touches.
class ResultPrefetcher {
 public:
  ResultPrefetcher(const gemm::Result& result, size_t rows, size_t vectors)
      : results_(result.epilogue.data),
        residual_(result.epilogue.residual),
        rows_(rows),
        row_step_(result.row_step),
        second_((vectors - 1) * result.vector_step) {}

  HWY_INLINE void at(size_t top, size_t height) const {
    for (size_t row = top; row < std::min(top + height, rows_); ++row) {
      // Either two rows or two vectors share a cache line.
      const size_t offset = row * row_step_ + row % 2 * second_;
      prefetch(results_ + offset);
      if (residual_ != nullptr) prefetch(residual_ + offset);
    }
  }

 private:
  const float* results_;
  const float* residual_;
  size_t rows_;
  size_t row_step_;
  size_t second_;
};

}  // namespace graphopt::cpu::HWY_NAMESPACE::paired_tile
HWY_AFTER_NAMESPACE();

#endif
