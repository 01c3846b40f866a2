#include "cpu/microkernels/f32/paired_gemm.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/paired_gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using gemm::kChunk;
using paired::Block;

// Besides the sums, a pair of terms takes four vectors of B, two of A, and two factors.
constexpr size_t kRows = kRegisters.sums > 12 ? 8 : 4;
constexpr size_t kSums = 2 * kRows;
constexpr size_t kMostChunks = kLanes > 8 ? 16 : 24;
constexpr size_t kTermsPerPair = 4;

/// A tile of packed A is this, and then its elements as [chunk][row][column].
struct alignas(kLineBytes) TileHeader {
  float corrections[kRows];  ///< The negated sums of a0 * a1.
  float magnitudes[kRows];
  bool is_regular;  ///< Whether the identity suits all rows. If not, the rest is unset.
};

constexpr size_t tile_floats(size_t chunks) {
  return sizeof(TileHeader) / sizeof(float) + chunks * kRows * kChunk;
}

template <class V>
HWY_INLINE V nearest_power_of_two(V x) {
  constexpr hn::DFromV<V> kTag;
  return hn::And(hn::Mul(x, hn::Set(kTag, std::numbers::sqrt2_v<float>)), hn::Inf(kTag));
}

HWY_FLATTEN void pack_tile(const gemm::MatrixA& a, size_t top, const float* weights, float* packed) {
  constexpr hn::CappedTag<float, kChunk> kTag;
  constexpr size_t kStep = hn::MaxLanes(kTag);
  constexpr hn::Full128<float> kQuad;
  auto& header = *reinterpret_cast<TileHeader*>(packed);
  float* const elements = packed + tile_floats(0);
  const size_t chunks = a.columns.size();
  for (size_t first = 0; first < kRows; first += 4) {
    // Rows past the end repeat the last.
    const auto row = [&](size_t i) { return a.data + a.rows[std::min(top + first + i, a.rows.size() - 1)]; };
    const float* const rows[] = {row(0), row(1), row(2), row(3)};
    const float* const later_rows[] = {row(8), row(9), row(10), row(11)};
    hn::Vec<decltype(kTag)> sizes[4];
    hn::Vec<decltype(kTag)> squares[4];
    hn::Vec<decltype(kTag)> pairs[4];
    unrolled<4>([&](size_t i) HWY_ATTR { sizes[i] = squares[i] = pairs[i] = hn::Zero(kTag); });
    for (size_t chunk = 0; chunk < chunks; ++chunk) {
      const size_t column = a.columns[chunk];
      // Either two rows or two chunks share a cache line.
      unrolled<2>([&](size_t i) { prefetch(later_rows[2 * i + chunk % 2] + column); });
      for (size_t k = 0; k < kChunk; k += kStep) {
        const auto weight = hn::LoadU(kTag, weights + chunk * kChunk + k);
        unrolled<4>([&](size_t i) HWY_ATTR {
          const auto x = hn::Mul(hn::LoadU(kTag, rows[i] + column + k), weight);
          hn::Store(x, kTag, elements + (chunk * kRows + first + i) * kChunk + k);
          sizes[i] = hn::Add(sizes[i], hn::Abs(x));
          squares[i] = hn::MulAdd(x, x, squares[i]);
          pairs[i] = hn::MulAdd(x, hn::DupOdd(x), pairs[i]);
        });
      }
    }

    // From here on, a lane stands for a row.
    const auto by_row = [&](const auto& sums, bool takes_all) HWY_ATTR {
      hn::Vec<decltype(kQuad)> quads[4];
      unrolled<4>([&](size_t i) HWY_ATTR {
        quads[i] = hn::ResizeBitCast(kQuad, sums[i]);
        if constexpr (kStep > 4)
          quads[i] = hn::Add(quads[i], hn::ResizeBitCast(kQuad, hn::SwapAdjacentBlocks(sums[i])));
      });
      const auto merged = [&](auto x, auto y) HWY_ATTR {
        const auto even = hn::ConcatEven(kQuad, y, x);
        return takes_all ? hn::Add(even, hn::ConcatOdd(kQuad, y, x)) : even;
      };
      return merged(merged(quads[0], quads[1]), merged(quads[2], quads[3]));
    };
    const auto all = [&](float number) HWY_ATTR { return hn::Set(kQuad, number); };
    const auto size = by_row(sizes, true);
    const auto square = by_row(squares, true);
    const auto is_regular = hn::And(hn::Ge(hn::Mul(size, size), hn::Mul(square, all(paired::kFewestTerms))),
                                    hn::And(hn::Gt(square, all(0x1p-80F)), hn::Lt(square, all(0x1p80F))));
    header.is_regular = hn::AllTrue(kQuad, hn::Or(is_regular, hn::Eq(size, all(0))));
    if (!header.is_regular) return;
    const auto magnitude =
        nearest_power_of_two(hn::Sqrt(hn::Div(square, all(static_cast<float>(chunks * kChunk)))));
    const auto reciprocal = hn::Div(all(1), magnitude);
    const auto correction = hn::Mul(hn::Mul(by_row(pairs, false), reciprocal), hn::Neg(reciprocal));
    hn::Store(hn::IfThenElseZero(is_regular, correction), kQuad, header.corrections + first);
    hn::Store(hn::IfThenElseZero(is_regular, magnitude), kQuad, header.magnitudes + first);

    HWY_ALIGN float factors[4];
    hn::Store(hn::IfThenElseZero(is_regular, reciprocal), kQuad, factors);
    unrolled<4>([&](size_t i) HWY_ATTR {
      const auto factor = hn::Set(kTag, factors[i]);
      float* x = elements + (first + i) * kChunk;
      HWY_UNROLL(4)
      for (size_t chunk = 0; chunk < chunks; ++chunk, x += kRows * kChunk) {
        for (size_t k = 0; k < kChunk; k += kStep)
          hn::Store(hn::Mul(hn::Load(kTag, x + k), factor), kTag, x + k);
      }
    });
  }
}

void pack_rows(const gemm::MatrixA& a, paired::Scales of_depth, float* packed) {
  for (size_t top = 0; top < a.rows.size(); top += kRows, packed += tile_floats(a.columns.size()))
    pack_tile(a, top, of_depth.magnitudes, packed);
}

/// A block of B, scaled, as [row][vector].
struct PackedB {
  explicit PackedB(const Block& block) {
    const size_t depth = block.a.columns.size() * kChunk;
    const float* factors = block.of_depth.reciprocals;
    const float* from = block.b.data;
    const size_t step = block.b.vectors * kLanes;
    const size_t second = step - kLanes;  // A lone vector is taken twice.
    Register reciprocals[2];
    Register pairs[2] = {};
    unrolled<2>([&](size_t v) HWY_ATTR {
      reciprocals[v] = bare(hn::LoadU(kFloats, block.of_columns.reciprocals + v * second));
      magnitudes[v] = bare(hn::LoadU(kFloats, block.of_columns.magnitudes + v * second));
    });
    for (size_t k = 0; k < depth; k += kTermsPerPair) {
      Register scaled[kTermsPerPair][2];
      unrolled<2 * kTermsPerPair>([&](size_t i) HWY_ATTR {
        const size_t term = i / 2;
        const size_t v = i % 2;
        scaled[term][v] = bare(hn::Load(kFloats, from + (k + term) * step + v * second)) * reciprocals[v] *
                          factors[k + term];
        weights[2 * k + i] = scaled[term][v];
      });
      unrolled<2>([&](size_t v) HWY_ATTR { pairs[v] = accumulate(pairs[v], scaled[0][v], scaled[1][v]); });
    }
    unrolled<2>([&](size_t v) HWY_ATTR { corrections[v] = pairs[v]; });
  }

  Register corrections[2];
  Register magnitudes[2];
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

/// A tile's plain products, from the operands as they are. Sparse activations have many such tiles.
HWY_FLATTEN HWY_NOINLINE void multiply_irregular(const Block& block, size_t top, Register* products) {
  const float* rows[kRows];
  unrolled<kRows>(
      [&](size_t i) { rows[i] = block.a.data + block.a.rows[std::min(top + i, block.a.rows.size() - 1)]; });
  const size_t step = block.b.vectors * kLanes;
  const float* b = block.b.data;
  Register sums[kSums] = {};
  for (const uint32_t column : block.a.columns) {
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

/// Calls finish(sums, top) with each tile's results.
template <class Finish>
HWY_FLATTEN HWY_NOINLINE void multiply_tiles(const Block& block, const PackedB& b, size_t first_tile,
                                             size_t end_tile, const Finish finish) {
  // Copies, as the store of a vector may alias anything.
  const size_t chunks = block.a.columns.size();
  const size_t rows = block.a.rows.size();
  const paired::Start start = block.start;
  const size_t bytes = chunks * kChunk * block.b.vectors * sizeof(Vector);
  const size_t share = 2 * kLineBytes * hwy::DivCeil(bytes / (2 * kLineBytes), hwy::DivCeil(rows, kRows));
  uintptr_t ahead = reinterpret_cast<uintptr_t>(block.next_b) + first_tile * share;
  const float* a = block.packed_a + first_tile * tile_floats(chunks);
  for (size_t top = first_tile * kRows; top < end_tile * kRows; top += kRows) {
    const auto& header = *reinterpret_cast<const TileHeader*>(a);
    for (const uintptr_t end = ahead + share; ahead != end; ahead += 2 * kLineBytes) {
      prefetch(ahead);
      prefetch(ahead + kLineBytes);
    }
    const auto earlier = [&](size_t i) HWY_ATTR {
      return hn::LoadU(kFloats, start.data + (top + i / 2) * start.row_step + i % 2 * start.vector_step);
    };
    const float* end = a + tile_floats(chunks);
    Register sums[kSums];
    if (HWY_LIKELY(header.is_regular)) {
      unrolled<kSums>([&](size_t i) HWY_ATTR { sums[i] = header.corrections[i / 2] - b.corrections[i % 2]; });
      a += tile_floats(0);
      const Register* weights = b.weights;
      do {
        add_terms(sums, a, weights);
        add_terms(sums, a + kTermsPerPair, weights + 2 * kTermsPerPair);
        weights += 2 * kChunk;
      } while ((a += kRows * kChunk) != end);
      unrolled<kSums>([&](size_t i) HWY_ATTR {
        sums[i] = bare(
            hn::MulAdd(Vector{sums[i] * b.magnitudes[i % 2]}, splat(header.magnitudes[i / 2]), earlier(i)));
      });
    } else {
      Register products[kSums];
      multiply_irregular(block, top, products);
      unrolled<kSums>([&](size_t i) HWY_ATTR { sums[i] = products[i] + bare(earlier(i)); });
      a = end;
    }
    finish(sums, top);
  }
}

HWY_FLATTEN void multiply_block(const Block& block, const gemm::Result* result) {
  const PackedB b(block);
  const size_t rows = block.a.rows.size();
  const size_t tiles = hwy::DivCeil(rows, kRows);
  const size_t pitch = tiles * kRows;
  const auto keep = [room = reinterpret_cast<Register*>(block.sums), pitch](Register(&sums)[kSums],
                                                                            size_t top) HWY_ATTR {
    unrolled<kSums>([&](size_t i) HWY_ATTR { room[i % 2 * pitch + top + i / 2] = sums[i]; });
  };
  if (result == nullptr) return multiply_tiles(block, b, 0, tiles, keep);
  const Epilogue& epilogue = result->epilogue;
  const size_t row_step = result->row_step;
  const size_t vector_step = result->vector_step;
  const Lanes last = result->last;
  const auto prefetch_results = [=, results = epilogue.data, residual = epilogue.residual](size_t top,
                                                                                           size_t height) {
    for (size_t row = top; row < std::min(top + height, rows); ++row) {
      // Either two rows or two vectors share a cache line.
      const size_t offset = row * row_step + row % 2 * (block.b.vectors - 1) * vector_step;
      prefetch(results + offset);
      if (residual != nullptr) prefetch(residual + offset);
    }
  };
  size_t done = 0;
  if (block.b.vectors == 2 && InlineEpilogue::serves(epilogue, last)) {
    done = rows / kRows;
    multiply_tiles(block, b, 0, done,
                   [=, inlined = InlineEpilogue(epilogue)](Register(&sums)[kSums], size_t top) HWY_ATTR {
                     prefetch_results(top + 2 * kRows, kRows);
                     inlined.write<2>(sums, top * row_step, row_step, vector_step);
                   });
  }

  constexpr size_t kTilesPerEpilogue = 8;
  const size_t whole = last.real == kLanes ? block.b.vectors : block.b.vectors - 1;
  for (size_t tile = done; tile < tiles; tile += kTilesPerEpilogue) {
    const size_t top = tile * kRows;
    prefetch_results(top, kTilesPerEpilogue * kRows);
    multiply_tiles(block, b, tile, std::min(tile + kTilesPerEpilogue, tiles), keep);
    const size_t height = std::min(kTilesPerEpilogue * kRows, rows - top);
    Register* sums = reinterpret_cast<Register*>(block.sums) + top;
    apply_epilogue(sums, pitch, epilogue, {top * row_step, whole, height, vector_step, row_step},
                   {kLanes, kLanes});
    if (whole < block.b.vectors)
      apply_epilogue(sums + whole * pitch, pitch, epilogue,
                     {top * row_step + whole * vector_step, 1, height, 0, row_step}, last);
  }
}

void survey_panel(const paired::PanelSurvey& survey) {
  const auto [panel, depth, magnitudes, reciprocals, tiny_weights, row_totals] = survey;
  const size_t width = panel.vectors * kLanes;
  for (size_t column = 0; column < width; column += kLanes) {
    const auto size_at = [&, data = panel.data](size_t k)
                             HWY_ATTR { return hn::Abs(hn::Load(kFloats, data + k * width + column)); };
    Register totals[kTermsPerPair] = {};
    for (size_t k = 0; k < depth; k += kTermsPerPair)
      unrolled<kTermsPerPair>([&](size_t i) HWY_ATTR { totals[i] += bare(size_at(k + i)); });
    const Vector mean{(totals[0] + totals[1] + totals[2] + totals[3]) / static_cast<float>(depth)};
    const auto is_zero = hn::Eq(Vector{totals[0] + totals[1] + totals[2] + totals[3]}, splat(0));
    const Vector magnitude =
        hn::IfThenZeroElse(is_zero, nearest_power_of_two(at_least(mean, splat(0x1p-100F))));
    const Vector reciprocal = hn::IfThenZeroElse(is_zero, hn::Div(splat(1), magnitude));
    auto tiny = hn::Zero(hn::ScalableTag<int32_t>());
    for (size_t k = 0; k < depth; ++k) {
      const Vector scaled = hn::Mul(size_at(k), reciprocal);
      hn::StoreU(hn::Add(hn::LoadU(kFloats, row_totals + k * kLanes), scaled), kFloats,
                 row_totals + k * kLanes);
      tiny = hn::Sub(tiny, hn::BitCast(hn::ScalableTag<int32_t>(),
                                       hn::VecFromMask(kFloats, hn::Lt(scaled, splat(0x1p-16F)))));
    }
    hn::StoreU(magnitude, kFloats, magnitudes + column);
    hn::StoreU(reciprocal, kFloats, reciprocals + column);
    hn::StoreU(hn::ConvertTo(kFloats, tiny), kFloats, tiny_weights + column);
  }
}

paired::Tile tile_of_target() { return {kRows, kMostChunks}; }

size_t floats_of_block(size_t rows, size_t chunks) { return hwy::DivCeil(rows, kRows) * tile_floats(chunks); }

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(tile_of_target);
HWY_EXPORT(floats_of_block);
HWY_EXPORT(pack_rows);
HWY_EXPORT(multiply_block);
HWY_EXPORT(survey_panel);

paired::Tile paired::tile() { return HWY_DYNAMIC_DISPATCH(tile_of_target)(); }

size_t paired::packed_floats(size_t rows, size_t chunks) {
  return HWY_DYNAMIC_DISPATCH(floats_of_block)(rows, chunks);
}

void paired::pack_a(const gemm::MatrixA& a, Scales of_depth, float* packed) {
  HWY_DYNAMIC_DISPATCH(pack_rows)(a, of_depth, packed);
}

void paired::multiply(const Block& block, const gemm::Result* result) {
  HWY_DYNAMIC_DISPATCH(multiply_block)(block, result);
}

void paired::survey(const PanelSurvey& survey) { HWY_DYNAMIC_DISPATCH(survey_panel)(survey); }

}  // namespace graphopt::cpu
#endif
