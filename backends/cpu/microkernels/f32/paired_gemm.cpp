#include "cpu/microkernels/f32/paired_gemm.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/paired_gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/f32/paired_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using namespace paired_tile;
using paired::Block;

HWY_FLATTEN void pack_tile(const gemm::MatrixA& a, size_t top, const float* weights, float* packed) {
  auto& header = *reinterpret_cast<Header*>(packed);
  const size_t chunks = a.columns.size();
  for (size_t first = 0; first < kRows; first += 4) {
    float* const elements = packed + tile_floats(0) + first * kChunk;
    Piece pairs[4];
    unrolled<4>([&](size_t i) HWY_ATTR { pairs[i] = hn::Zero(kPiece); });
    const RowScales scales(a, top + first, weights, [&](size_t i, size_t chunk, size_t k, Piece x) HWY_ATTR {
      hn::Store(x, kPiece, elements + (chunk * kRows + i) * kChunk + k);
      pairs[i] = add_pairs(x, pairs[i]);
    });
    header.is_regular = scales.are_regular;
    if (!scales.are_regular) return;

    const Quad reciprocals = hn::Load(kQuad, scales.reciprocals);
    hn::Store(hn::Mul(hn::Mul(sum_by_row<false>(pairs), reciprocals), hn::Neg(reciprocals)), kQuad,
              header.corrections + first);
    std::ranges::copy(scales.magnitudes, header.magnitudes[0] + first);
    unrolled<4>([&](size_t i) HWY_ATTR {
      const Piece factor = hn::Set(kPiece, scales.reciprocals[i]);
      float* x = elements + i * kChunk;
      HWY_UNROLL(4)
      for (size_t chunk = 0; chunk < chunks; ++chunk, x += kRows * kChunk) {
        for (size_t k = 0; k < kChunk; k += kPieceLanes)
          hn::Store(hn::Mul(hn::Load(kPiece, x + k), factor), kPiece, x + k);
      }
    });
  }
}

void pack_rows(const gemm::MatrixA& a, paired::Scales of_depth, float* packed) {
  for (size_t top = 0; top < a.rows.size(); top += kRows, packed += tile_floats(a.columns.size()))
    pack_tile(a, top, of_depth.magnitudes, packed);
}

/// Calls finish(sums, top) with each tile's results.
template <class Finish>
HWY_FLATTEN HWY_NOINLINE void multiply_tiles(const Block& block, const ScaledPanel& panel, const PackedB& b,
                                             size_t first_tile, size_t end_tile, const Finish finish) {
  // Copies, as the store of a vector may alias anything.
  const size_t chunks = block.a.columns.size();
  const paired::Start start = block.start;
  const Prefetcher next_b(block.next_b, chunks * kChunk * block.b.vectors * sizeof(Vector),
                          hwy::DivCeil(block.a.rows.size(), kRows));
  const float* a = block.packed_a + first_tile * tile_floats(chunks);
  for (size_t tile = first_tile; tile < end_tile; ++tile, a += tile_floats(chunks)) {
    const auto& header = *reinterpret_cast<const Header*>(a);
    const size_t top = tile * kRows;
    const auto earlier = [&](size_t i) HWY_ATTR {
      return hn::LoadU(kFloats, start.data + (top + i / 2) * start.row_step + i % 2 * start.vector_step);
    };
    next_b.at(tile);
    Register sums[kSums];
    if (HWY_LIKELY(header.is_regular)) {
      multiply_tile<false>(sums, a, chunks, b);
      unrolled<kSums>([&](size_t i) HWY_ATTR {
        sums[i] = bare(hn::MulAdd(Vector{sums[i] * panel.magnitudes[i % 2]},
                                  splat(header.magnitudes[0][i / 2]), earlier(i)));
      });
    } else {
      Register products[kSums];
      multiply_irregular(block.a, block.b, top, products);
      unrolled<kSums>([&](size_t i) HWY_ATTR { sums[i] = products[i] + bare(earlier(i)); });
    }
    finish(sums, top);
  }
}

HWY_FLATTEN void multiply_block(const Block& block, const gemm::Result* result) {
  const ScaledPanel panel(block.b, block.of_depth, block.of_columns);
  const PackedB b(block.a.columns.size(), panel);
  const size_t rows = block.a.rows.size();
  const size_t tiles = hwy::DivCeil(rows, kRows);
  const size_t pitch = tiles * kRows;
  auto* const room = reinterpret_cast<Register*>(block.sums);
  const auto keep = [=](Register(&sums)[kSums], size_t top) HWY_ATTR {
    unrolled<kSums>([&](size_t i) HWY_ATTR { room[i % 2 * pitch + top + i / 2] = sums[i]; });
  };
  if (result == nullptr) return multiply_tiles(block, panel, b, 0, tiles, keep);
  const ResultPrefetcher results(*result, rows, block.b.vectors);
  size_t done = 0;
  if (block.b.vectors == 2 && InlineEpilogue::serves(result->epilogue, result->last)) {
    done = rows / kRows;
    multiply_tiles(block, panel, b, 0, done,
                   [results, inlined = InlineEpilogue(result->epilogue), row_step = result->row_step,
                    vector_step = result->vector_step](Register(&sums)[kSums], size_t top) HWY_ATTR {
                     results.at(top + 2 * kRows, kRows);
                     inlined.write<2>(sums, top * row_step, row_step, vector_step);
                   });
  }

  constexpr size_t kTilesPerEpilogue = 8;
  for (size_t tile = done; tile < tiles; tile += kTilesPerEpilogue) {
    const size_t top = tile * kRows;
    results.at(top, kTilesPerEpilogue * kRows);
    multiply_tiles(block, panel, b, tile, std::min(tile + kTilesPerEpilogue, tiles), keep);
    write_rows(room, pitch, block.b.vectors, top, std::min(kTilesPerEpilogue * kRows, rows - top), *result);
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
