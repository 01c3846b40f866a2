#include "cpu/microkernels/f32/strassen.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/strassen.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/f32/paired_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using namespace paired_tile;

/// A quadrant with a sign, written as in the textbook: 12 is the first half of the rows and the second of the
/// columns, -21 is subtracted, and 0 is none.
struct Quadrant {
  constexpr Quadrant(int number = 0)  // NOLINT(google-explicit-constructor)
      : sign(number < 0 ? -1 : number > 0), row(sign * number / 10 == 2), column(sign * number % 10 == 2) {}

  int sign;
  size_t row;
  size_t column;
};

/// The first quadrant of each is added.
struct Product {
  Quadrant a[2];
  Quadrant b[2];
  Quadrant c[2];
};

constexpr Product kProducts[] = {
    {{11, 22}, {11, 22}, {11, 22}}, {{21, 22}, {11}, {21, -22}}, {{11}, {12, -22}, {12, 22}},
    {{22}, {21, -11}, {11, 21}},    {{11, 12}, {22}, {12, -11}}, {{21, -11}, {11, 12}, {22}},
    {{12, -22}, {21, 22}, {11}},
};
constexpr size_t kProductCount = std::size(kProducts);

template <class Read>
HWY_INLINE auto sum_of(const Quadrant (&terms)[2], const Read& read) {
  if (terms[1].sign == 0) return read(terms[0]);
  return terms[1].sign > 0 ? read(terms[0]) + read(terms[1]) : read(terms[0]) - read(terms[1]);
}

size_t pairs_of_tiles(size_t rows) { return hwy::DivCeil(rows, 2 * kRows); }

/// Packed A lies as [product][pair of tiles].
size_t floats_of_operands(size_t rows, size_t chunks) {
  return kProductCount * pairs_of_tiles(rows) * tile_floats(chunks / 2);
}

/// Four rows of each of a pair's tiles. False if the identity does not suit them.
HWY_FLATTEN bool pack_quads(const gemm::MatrixA& a, size_t top, size_t first, const float* weights,
                            float* packed, size_t product_step) {
  const size_t half = a.columns.size() / 2;
  HWY_ALIGN float weighted[2][4][2 * kMostChunks * kChunk];
  const auto scales_of = [&](size_t tile) HWY_ATTR {
    return RowScales(a, top + tile * kRows + first, weights,
                     [&](size_t i, size_t chunk, size_t k, Piece x)
                         HWY_ATTR { hn::Store(x, kPiece, weighted[tile][i] + chunk * kChunk + k); });
  };
  const RowScales scales[] = {scales_of(0), scales_of(1)};
  if (!scales[0].are_regular || !scales[1].are_regular) return false;

  Piece pairs[kProductCount][4];
  for (size_t i = 0; i < 4; ++i) {
    const Piece factors[] = {hn::Set(kPiece, scales[0].reciprocals[i]),
                             hn::Set(kPiece, scales[1].reciprocals[i])};
    Piece own[kProductCount];
    unrolled<kProductCount>([&](size_t p) HWY_ATTR { own[p] = hn::Zero(kPiece); });
    for (size_t k = 0; k < half * kChunk; k += kPieceLanes) {
      Piece scaled[2][2];
      unrolled<4>([&](size_t q) HWY_ATTR {
        scaled[q / 2][q % 2] =
            hn::Mul(hn::Load(kPiece, weighted[q / 2][i] + q % 2 * half * kChunk + k), factors[q / 2]);
      });
      float* to = packed + tile_floats(k / kChunk) + (first + i) * kChunk + k % kChunk;
      unrolled<kProductCount>([&](size_t p) HWY_ATTR {
        const Piece x = sum_of(kProducts[p].a, [&](Quadrant q) HWY_ATTR { return scaled[q.row][q.column]; });
        hn::Store(x, kPiece, to + p * product_step);
        own[p] = add_pairs(x, own[p]);
      });
    }
    unrolled<kProductCount>([&](size_t p) HWY_ATTR { pairs[p][i] = own[p]; });
  }
  unrolled<kProductCount>([&](size_t p) HWY_ATTR {
    auto& header = *reinterpret_cast<Header*>(packed + p * product_step);
    hn::Store(hn::Neg(sum_by_row<false>(pairs[p])), kQuad, header.corrections + first);
    unrolled<2>([&](size_t target) HWY_ATTR {
      const Quadrant c = kProducts[p].c[target];
      hn::Store(
          hn::Mul(hn::Load(kQuad, scales[c.row].magnitudes), hn::Set(kQuad, static_cast<float>(c.sign))),
          kQuad, header.magnitudes[target] + first);
    });
  });
  return true;
}

void pack_operands(const gemm::MatrixA& a, paired::Scales of_depth, float* packed) {
  const size_t pair_step = tile_floats(a.columns.size() / 2);
  const size_t product_step = pairs_of_tiles(a.rows.size()) * pair_step;
  for (size_t top = 0; top < a.rows.size(); top += 2 * kRows, packed += pair_step) {
    bool is_regular = true;
    for (size_t first = 0; first < kRows && is_regular; first += 4)
      is_regular = pack_quads(a, top, first, of_depth.magnitudes, packed, product_step);
    for (size_t p = 0; p < kProductCount; ++p)
      reinterpret_cast<Header*>(packed + p * product_step)->is_regular = is_regular;
  }
}

/// Two panels' sums, and how they are found.
class Quadrants {
 public:
  HWY_INLINE explicit Quadrants(const strassen::Blocks& blocks)
      : blocks_(blocks),
        panels_{ScaledPanel(blocks[0].b, blocks[0].of_depth, blocks[0].of_columns),
                ScaledPanel(blocks[1].b, blocks[1].of_depth, blocks[1].of_columns)},
        half_(blocks[0].a.columns.size() / 2),
        pairs_(pairs_of_tiles(blocks[0].a.rows.size())) {}

  size_t pitch() const { return 2 * kRows * pairs_; }
  Register* sums(size_t panel) const { return reinterpret_cast<Register*>(blocks_[panel].sums); }

  HWY_INLINE void start(size_t panel) const {
    const paired::Start& bias = blocks_[panel].start;
    if (bias.data == blocks_[panel].sums) return;
    unrolled<2>([&](size_t v) HWY_ATTR {
      std::fill_n(sums(panel) + v * pitch(), pitch(),
                  bare(hn::LoadU(kFloats, bias.data + v * bias.vector_step)));
    });
  }

  /// Calls between(top) with each pair of tiles.
  template <size_t kNumber, class Between>
  HWY_FLATTEN HWY_NOINLINE void add_product(const Between between) const {
    static constexpr Product kProduct = kProducts[kNumber];
    // Copies, as the store of a vector may alias anything.
    const size_t half = half_;
    const size_t rows = pitch();
    const PackedB b(half, [panels = panels_, half](size_t row, size_t v) HWY_ATTR {
      return sum_of(kProduct.b,
                    [&](Quadrant q) HWY_ATTR { return panels[q.column](q.row * half * kChunk + row, v); });
    });
    const float* a = blocks_[0].packed_a + kNumber * pairs_ * tile_floats(half);
    Register* const targets[] = {sums(kProduct.c[0].column) + kProduct.c[0].row * kRows,
                                 sums(kProduct.c[1].column) + kProduct.c[1].row * kRows};
    for (size_t top = 0; top < rows; top += 2 * kRows, a += tile_floats(half)) {
      const auto& header = *reinterpret_cast<const Header*>(a);
      between(top);
      if (HWY_UNLIKELY(!header.is_regular)) {
        if (kNumber == 0) add_irregular(top);
        continue;
      }
      Register products[kSums];
      multiply_tile<true>(products, a, half, b);  // The seven operands seldom fit the L2 cache.
      unrolled<kProduct.c[1].sign != 0 ? 2 : 1>([&](size_t target) HWY_ATTR {
        const ScaledPanel& panel = panels_[kProduct.c[target].column];
        unrolled<kSums>([&](size_t i) HWY_ATTR {
          Register& sum = targets[target][i % 2 * rows + top + i / 2];
          sum = accumulate(sum, products[i] * panel.magnitudes[i % 2],
                           bare(splat(header.magnitudes[target][i / 2])));
        });
      });
    }
  }

 private:
  HWY_NOINLINE void add_irregular(size_t top) const {
    for (size_t tile = 0; tile < 4; ++tile) {
      const size_t first = top + tile % 2 * kRows;
      Register products[kSums];
      multiply_irregular(blocks_[0].a, blocks_[tile / 2].b, first, products);
      unrolled<kSums>([&](size_t i)
                          HWY_ATTR { sums(tile / 2)[i % 2 * pitch() + first + i / 2] += products[i]; });
    }
  }

  const strassen::Blocks& blocks_;
  std::array<ScaledPanel, 2> panels_;
  size_t half_;
  size_t pairs_;
};

HWY_FLATTEN void multiply_quadrants(const strassen::Blocks& blocks,
                                    const std::array<const gemm::Result*, 2>& results) {
  const Quadrants quadrants(blocks);
  const size_t rows = blocks[0].a.rows.size();
  const size_t pairs = pairs_of_tiles(rows);
  // A streams through the cache, so a quadrant of B is fetched only just before its first product.
  const auto fetching = [&](const float* block, size_t half, size_t panel) {
    const size_t floats = blocks[0].a.columns.size() / 2 * kChunk * blocks[panel].b.vectors * kLanes;
    return [next = Prefetcher(block + half * floats, floats * sizeof(float), pairs)](size_t top)
               HWY_ATTR { next.at(top / (2 * kRows)); };
  };
  const auto fetching_results = [&](size_t top) HWY_ATTR {
    for (size_t panel = 0; panel < 2; ++panel) {
      if (results[panel] != nullptr)
        ResultPrefetcher(*results[panel], rows, blocks[panel].b.vectors).at(top, 2 * kRows);
    }
  };
  quadrants.start(0);
  quadrants.start(1);
  quadrants.add_product<0>([](size_t /*top*/) {});
  quadrants.add_product<1>(fetching(blocks[1].b.data, 0, 1));
  quadrants.add_product<2>(fetching(blocks[0].b.data, 1, 0));
  quadrants.add_product<3>([](size_t /*top*/) {});
  quadrants.add_product<4>(fetching(blocks[0].next_b, 0, 0));
  quadrants.add_product<5>(fetching(blocks[1].next_b, 1, 1));
  quadrants.add_product<6>(fetching_results);
  for (size_t panel = 0; panel < 2; ++panel) {
    if (results[panel] != nullptr)
      write_rows(quadrants.sums(panel), quadrants.pitch(), blocks[panel].b.vectors, 0, rows, *results[panel]);
  }
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(floats_of_operands);
HWY_EXPORT(pack_operands);
HWY_EXPORT(multiply_quadrants);

size_t strassen::packed_floats(size_t rows, size_t chunks) {
  return HWY_DYNAMIC_DISPATCH(floats_of_operands)(rows, chunks);
}

void strassen::pack_a(const gemm::MatrixA& a, paired::Scales of_depth, float* packed) {
  HWY_DYNAMIC_DISPATCH(pack_operands)(a, of_depth, packed);
}

void strassen::multiply(const Blocks& blocks, const std::array<const gemm::Result*, 2>& results) {
  HWY_DYNAMIC_DISPATCH(multiply_quadrants)(blocks, results);
}

}  // namespace graphopt::cpu
#endif
